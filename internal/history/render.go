package history

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

// getRole returns the role of the config's data or, without data, the role that a render would select.
func getRole(s *snapshot.Snapshot) payload.Role {
	if role := cmp.Or(s.Record().Role, conditions.GetPublished(&s.Config.Status).Role); role != "" || s.Owner == nil || s.Cluster == nil {
		return role
	}
	return s.Role()
}

// placeholderInput is a snapshot's render input with a placeholder for every secret. Secrets are
// replaced before rendering, so that no encoding can hide one from the mask.
type placeholderInput struct {
	payload.Input
	snapshot *snapshot.Snapshot
	omitted  []string
}

// render sets the payload from the reconcile's snapshot.
func (r *Rendering) render(p *reconcileEntry, mask Mask) error {
	s := p.snapshot
	if s.Owner == nil || s.Cluster == nil {
		return errors.New(cmp.Or(s.Unresolved.Message, "the config had no owner or no Cluster"))
	}
	input, problem := s.Input()
	if !problem.IsZero() {
		return errors.New(problem.Message)
	}
	in := placeholderInput{Input: input, snapshot: s}
	var err error
	if in.Spec, err = mask.maskSpec(input.Spec); err != nil {
		return err
	}
	in.Role = getRole(s)
	in.Options.Gzip = false
	in.Options.MaxSize = 0
	if payload.NeedsToken(in.Role, in.Spec) {
		in.Token = cmp.Or(p.getTokenID(), "xxxxxx") + ".xxxxxxxxxxxxxxxx"
	}
	in.replaceFiles()
	in.replacePasswords()
	in.replaceCertificates()
	in.omitMergedConfigs()

	rendered, err := payload.Render(in.Input)
	if err != nil {
		return err
	}
	r.Role = in.Role
	r.Format = rendered.Format
	r.Omitted = in.omitted
	r.Payload = string(rendered.Data)
	var indented bytes.Buffer
	if r.Format == bootstrapv1.Ignition && json.Indent(&indented, rendered.Data, "", "  ") == nil {
		r.Payload = plan.EndLine(indented.String())
	}
	return nil
}

// getTokenID returns the non-secret ID of the token that the data had after the reconcile.
func (p *reconcileEntry) getTokenID() string {
	if p.outcome != nil && p.outcome.TokenID != "" {
		return p.outcome.TokenID
	}
	return p.snapshot.Record().Token.ID
}

// buildPlaceholder represents a value that the log does not store by the version of its source object.
func (in *placeholderInput) buildPlaceholder(key annotation.Key) string {
	source, version := payload.SourceOf(key), "version unknown"
	if i := slices.IndexFunc(in.snapshot.Sources, func(s snapshot.Source) bool { return s.Source == source }); i >= 0 {
		version = formatVersion(in.snapshot.Sources[i].Version)
	}
	return fmt.Sprintf("%s (%s of %s, %s)", plan.Scrubbed, key.Key, source, version)
}

// replaceFiles makes every file plain and inline.
func (in *placeholderInput) replaceFiles() {
	for i := range in.Spec.Files {
		if file := &in.Spec.Files[i]; file.ContentFrom.Secret.Name != "" {
			file.Content = in.buildPlaceholder(annotation.SecretKey(file.ContentFrom.Secret))
		}
	}
	for _, entry := range in.Options.FilesFrom {
		entry.File.Content = in.buildPlaceholder(entry.From)
		in.Spec.Files = append(in.Spec.Files, entry.File)
	}
	in.Options.FilesFrom = nil

	for i := range in.Spec.Files {
		file := &in.Spec.Files[i]
		if file.Encoding != "" {
			file.Content += " in " + string(file.Encoding)
		}
		if file.ContentFormat == bootstrapv1.FileContentFormatTemplate {
			file.Content += " as a template, for control plane " + cmp.Or(in.Cluster.ControlPlaneVersion, "none")
		}
		file.ContentFrom = bootstrapv1.FileSource{}
		file.Encoding = ""
		file.ContentFormat = ""
	}
}

func (in *placeholderInput) replacePasswords() {
	for i := range in.Spec.Users {
		if user := &in.Spec.Users[i]; user.PasswdFrom.Secret.Name != "" {
			user.Passwd = in.buildPlaceholder(annotation.SecretKey(user.PasswdFrom.Secret))
			user.PasswdFrom = bootstrapv1.PasswdSource{}
		}
	}
}

func (in *placeholderInput) replaceCertificates() {
	in.Sources = payload.Sources{}
	for _, certificate := range payload.Certificates(in.Role, in.Spec) {
		name, data := secret.Name(in.Cluster.Name, certificate.Purpose), map[string][]byte{}
		for _, key := range []string{secret.TLSCrtDataName, secret.TLSKeyDataName} {
			data[key] = []byte(in.buildPlaceholder(annotation.Key{Secret: true, Name: name, Key: key}))
		}
		in.Sources[payload.Source{Kind: payload.Secret, Name: name}] = data
	}
	// A CA hash cannot be computed from a placeholder certificate.
	if discovery := &in.Spec.JoinConfiguration.Discovery; !discovery.File.IsDefined() && len(discovery.BootstrapToken.CACertHashes) == 0 {
		ca := annotation.Key{Secret: true, Name: secret.Name(in.Cluster.Name, secret.ClusterCA), Key: secret.TLSCrtDataName}
		discovery.BootstrapToken.CACertHashes = []string{"sha256:" + in.buildPlaceholder(ca)}
	}
}

// omitMergedConfigs omits the documents that are merged into the payload, because they have no single
// position in it for a placeholder.
func (in *placeholderInput) omitMergedConfigs() {
	if config := &in.Spec.Ignition.ContainerLinuxConfig; config.AdditionalConfig != "" {
		in.omitted = append(in.omitted, "spec.ignition.containerLinuxConfig.additionalConfig: "+config.AdditionalConfig)
		config.AdditionalConfig = ""
	}
	for _, key := range in.Options.CloudConfigFrom {
		in.omitted = append(in.omitted, "cloud-config-from: "+in.buildPlaceholder(key))
	}
	in.Options.CloudConfigFrom = nil
}
