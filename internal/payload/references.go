package payload

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
)

// References returns every Secret and ConfigMap that Render reads, the role's
// certificates included, sorted and without repeats.
func References(role Role, spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options, clusterName string) []Source {
	var sources []Source
	for _, certificate := range Certificates(role, spec) {
		sources = append(sources, Source{Secret, secret.Name(clusterName, certificate.Purpose)})
	}
	for _, file := range listRequestedFiles(spec, options, specPath) {
		sources = append(sources, SourceOf(file.from))
	}
	for _, user := range spec.Users {
		sources = append(sources, Source{Secret, user.PasswdFrom.Secret.Name})
	}
	for _, key := range options.CloudConfigFrom {
		sources = append(sources, SourceOf(key))
	}
	sources = slices.DeleteFunc(sources, func(s Source) bool { return s.Name == "" })
	slices.SortFunc(sources, func(a, b Source) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return slices.Compact(sources)
}

// NeedsToken reports whether Input.Token must be set: for a join that has
// neither file discovery nor a token of its own.
func NeedsToken(role Role, spec *bootstrapv1.KubeadmConfigSpec) bool {
	discovery := &spec.JoinConfiguration.Discovery
	return role != Init && discovery.BootstrapToken.Token == "" && !discovery.File.IsDefined()
}

// NeedsControlPlaneVersion reports whether Cluster.ControlPlaneVersion can affect the payload.
func NeedsControlPlaneVersion(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options) bool {
	return slices.ContainsFunc(listRequestedFiles(spec, options, specPath), requestedFile.isTemplate)
}

// String names the source in a message.
func (s Source) String() string { return string(s.Kind) + " " + s.Name }

// SourceOf returns the Secret or ConfigMap that holds key.
func SourceOf(key annotation.Key) Source {
	if key.Secret {
		return Source{Secret, key.Name}
	}
	return Source{ConfigMap, key.Name}
}

// getSourceValue returns the data of key, which the field at path refers to.
func (b *builder) getSourceValue(key annotation.Key, path *field.Path) ([]byte, error) {
	data, exists := b.Sources[SourceOf(key)]
	if !exists {
		return nil, problemf(MissingSource, "%s: %s does not exist", path, SourceOf(key))
	}
	value, exists := data[key.Key]
	if !exists {
		return nil, problemf(MissingSource, "%s: %s has no key %q", path, SourceOf(key), key.Key)
	}
	if b.read += int64(len(value)); b.read > MaxUnpackedSize {
		return nil, problemf(TooLarge, "%s: with %s, the sources hold more than %d MiB", path, SourceOf(key), MaxUnpackedSize>>20)
	}
	return value, nil
}
