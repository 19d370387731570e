package snapshot

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/certs"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
)

// Inherited identifies the spec's discovery values that are not the user's,
// because upstream or `bootstream handback` wrote them there.
func (s *Snapshot) Inherited() record.Inherited {
	spec, _ := s.Config.Spec.Parse()
	found := getDiscoveryValues(spec)
	rec := s.Record()
	managed := s.Config.ProviderWrote
	return record.Inherited{
		TokenID:  keepIfKnown(found.TokenID, rec.Inherited.TokenID, managed.TokenID, rec.Token.ID),
		Endpoint: keepIfKnown(found.Endpoint, rec.Inherited.Endpoint, managed.Endpoint),
		CA:       keepIfKnown(found.CA, rec.Inherited.CA, managed.CA),
	}
}

func keepIfKnown(value string, known ...string) string {
	if slices.Contains(known, value) {
		return value
	}
	return ""
}

// FindUpstreamValues identifies the spec's discovery values that upstream could have
// written at this moment: any token, and an endpoint or CA that is the Cluster's own.
func (s *Snapshot) FindUpstreamValues(sources payload.Sources) record.Inherited {
	spec, _ := s.Config.Spec.Parse()
	found := getDiscoveryValues(spec)
	discovery := &spec.JoinConfiguration.Discovery
	byToken, byFile := &discovery.BootstrapToken, &discovery.File.KubeConfig.Cluster
	if endpoint := s.Cluster.Endpoint; byToken.APIServerEndpoint != endpoint && byFile.Server != "https://"+endpoint {
		found.Endpoint = ""
	}
	ca := sources[payload.Source{Kind: payload.Secret, Name: secret.Name(s.Cluster.Name, secret.ClusterCA)}][secret.TLSCrtDataName]
	hashes, err := (&secret.Certificate{KeyPair: &certs.KeyPair{Cert: ca}}).Hashes()
	if err != nil || !slices.Equal(hashes, byToken.CACertHashes) && !bytes.Equal(ca, byFile.CertificateAuthorityData) {
		found.CA = ""
	}
	return found
}

// MayBeUsersToken reports whether the spec has the token with this ID, and
// nothing shows that a provider put it there.
func (s *Snapshot) MayBeUsersToken(id string) bool {
	spec, _ := s.Config.Spec.Parse()
	return id != "" && getDiscoveryValues(spec).TokenID == id && s.Config.ProviderWrote.TokenID != id
}

// RemoveInherited unsets each of the values that inherited identifies.
func RemoveInherited(discovery bootstrapv1.Discovery, inherited record.Inherited) bootstrapv1.Discovery {
	if inherited.TokenID != "" {
		discovery.BootstrapToken.Token = ""
	}
	if inherited.Endpoint != "" {
		discovery.BootstrapToken.APIServerEndpoint, discovery.File.KubeConfig.Cluster.Server = "", ""
	}
	if inherited.CA != "" {
		discovery.BootstrapToken.CACertHashes, discovery.File.KubeConfig.Cluster.CertificateAuthorityData = nil, nil
	}
	return discovery
}

// getDiscoveryValues identifies the spec's values in the fields that upstream fills in.
func getDiscoveryValues(spec *bootstrapv1.KubeadmConfigSpec) record.Inherited {
	byToken, byFile := spec.JoinConfiguration.Discovery.BootstrapToken, spec.JoinConfiguration.Discovery.File.KubeConfig.Cluster
	digest := func(value string) string {
		if value == "" {
			return ""
		}
		return record.Digest([]byte(value))
	}
	return record.Inherited{
		TokenID:  token.ID(byToken.Token),
		Endpoint: digest(byToken.APIServerEndpoint + byFile.Server),
		CA:       digest(strings.Join(byToken.CACertHashes, ",") + string(byFile.CertificateAuthorityData)),
	}
}

// fieldSet is the tree of fields that one manager owns.
type fieldSet map[string]fieldSet

func (f fieldSet) hasField(name string) bool { return f["f:"+name] != nil }

func (f fieldSet) hasOnlyFields(names ...string) bool {
	for key := range f {
		if key != "." && !slices.Contains(names, strings.TrimPrefix(key, "f:")) {
			return false
		}
	}
	return true
}

// ProviderWrote identifies the spec's discovery values that the config's
// managed fields show to be a provider's.
func ProviderWrote(spec Spec, entries []metav1.ManagedFieldsEntry) record.Inherited {
	var wrote record.Inherited
	for _, entry := range entries {
		discovery := getProviderFields(entry, entries)["f:joinConfiguration"]["f:discovery"]
		if discovery == nil {
			continue
		}
		parsed, _ := spec.Parse()
		found := getDiscoveryValues(parsed)
		byToken, byFile := discovery["f:bootstrapToken"], discovery["f:file"]["f:kubeConfig"]["f:cluster"]
		if byToken.hasField("token") {
			wrote.TokenID = found.TokenID
		}
		if byToken.hasField("apiServerEndpoint") || byFile.hasField("server") {
			wrote.Endpoint = found.Endpoint
		}
		if byToken.hasField("caCertHashes") || byFile.hasField("certificateAuthorityData") {
			wrote.CA = found.CA
		}
	}
	return wrote
}

// getProviderFields returns the spec fields that entry owns if its manager is a bootstrap provider, and otherwise nil.
// Upstream's manager is recognized because it also writes the status. Its name, "manager", is shared by many controllers
// that create configs, so an entry with fields that upstream never writes is ignored.
func getProviderFields(entry metav1.ManagedFieldsEntry, entries []metav1.ManagedFieldsEntry) fieldSet {
	writesStatus := slices.ContainsFunc(entries, func(other metav1.ManagedFieldsEntry) bool {
		return other.Manager == entry.Manager && other.Subresource == "status"
	})
	if entry.Subresource != "" || entry.FieldsV1 == nil || !writesStatus && entry.Manager != annotation.HandbackFieldManager {
		return nil
	}
	var fields fieldSet
	if json.Unmarshal([]byte(entry.FieldsV1.GetRawString()), &fields) != nil {
		return nil
	}
	spec := fields["f:spec"]
	join := spec["f:joinConfiguration"]
	if !spec.hasOnlyFields("joinConfiguration", "clusterConfiguration") || !join.hasOnlyFields("discovery", "controlPlane") {
		return nil
	}
	return spec
}

// IsProviders reports whether an entry of a config's managed fields holds only
// what a provider wrote into the spec.
func IsProviders(entry metav1.ManagedFieldsEntry, entries []metav1.ManagedFieldsEntry) bool {
	return getProviderFields(entry, entries) != nil
}
