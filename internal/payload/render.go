package payload

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload/cloudconfig"
	"github.com/bootstream/bootstream/internal/payload/gotemplate"
	"github.com/bootstream/bootstream/internal/payload/ignition"
	"github.com/bootstream/bootstream/internal/payload/kubeadm"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

var specPath = field.NewPath("spec")

// Render returns the payload for in. Every error is a *Problem.
//
// Transient problems are reported only if there is no other problem: first MissingEndpoint, and last
// MissingCertificate. A caller that gets MissingCertificate may therefore acquire the init lock and
// generate certificates.
func Render(in Input) (Payload, error) {
	if errs := validate(in.Spec, in.Options, specPath); len(errs) > 0 {
		return Payload{}, newInvalidSpecProblem(errs)
	}
	api, err := kubeadm.APIFor(in.KubernetesVersion)
	if err != nil {
		return Payload{}, problemf(UnsupportedVersion, "%v", err)
	}
	b := builder{Input: in, api: api}
	node, err := b.buildPlan()
	if err != nil {
		return Payload{}, err
	}
	payload, err := b.encode(node)
	if err != nil {
		return Payload{}, err
	}
	if err := cmp.Or(checkSize(payload, node, in.Options), b.missingEndpoint, b.missingCertificate); err != nil {
		return Payload{}, err
	}
	return payload, nil
}

// builder holds the state of one Render.
type builder struct {
	Input
	api       kubeadm.API
	templates gotemplate.Runner
	// read and expanded count the bytes of files so far, before and after gunzip.
	read, expanded int64

	missingEndpoint, missingCertificate error
}

// buildInlinePlan returns the part of a plan that depends only on the spec.
func buildInlinePlan(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options) *plan.Node {
	return &plan.Node{
		Kubeadm:      plan.Kubeadm{Verbosity: spec.Verbosity},
		Users:        spec.Users,
		NTP:          spec.NTP,
		Disks:        spec.DiskSetup,
		Mounts:       spec.Mounts,
		BootCommands: spec.BootCommands,
		PreCommands:  spec.PreKubeadmCommands,
		PostCommands: spec.PostKubeadmCommands,
		FailFast:     options.FailFast,
	}
}

func (b *builder) buildPlan() (*plan.Node, error) {
	node := buildInlinePlan(b.Spec, b.Options)
	node.Files = b.buildCertificateFiles()
	for _, step := range []func(*plan.Node) error{b.addFiles, b.addPasswords, b.addKubeadm} {
		if err := step(node); err != nil {
			return nil, err
		}
	}
	return node, nil
}

func (b *builder) encode(node *plan.Node) (Payload, error) {
	format, encode, compress := bootstrapv1.CloudConfig, b.encodeCloudConfig, plan.Gzip
	if b.Spec.Format == bootstrapv1.Ignition {
		format = bootstrapv1.Ignition
		encode = b.encodeIgnition
		compress = ignition.Compress
	}
	data, err := encode(node)
	if err != nil {
		return Payload{}, err
	}
	if err := checkUnpackedSize(int64(len(data)), node); err != nil {
		return Payload{}, err
	}
	if b.Options.Gzip {
		data = compress(data)
	}
	return Payload{Format: format, Data: data}, nil
}

func buildIgnitionSettings(spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options, path *field.Path) ignition.Settings {
	return ignition.Settings{Version: options.IgnitionVersion, Additional: spec.Ignition.ContainerLinuxConfig, Spec: path}
}

func (b *builder) encodeIgnition(node *plan.Node) ([]byte, error) {
	data, errs := ignition.Encode(node, buildIgnitionSettings(b.Spec, b.Options, specPath))
	if len(errs) > 0 {
		return nil, newInvalidSpecProblem(errs)
	}
	return data, nil
}

func (b *builder) encodeCloudConfig(node *plan.Node) ([]byte, error) {
	document := cloudconfig.New(node)
	path := annotation.Path(annotation.CloudConfigFrom)
	for _, key := range b.Options.CloudConfigFrom {
		modules, err := b.getSourceValue(key, path)
		if err != nil {
			return nil, err
		}
		if err := document.Merge(modules); err != nil {
			return nil, problemf(InvalidSpec, "%s: key %q of %s %v", path, key.Key, SourceOf(key), err)
		}
	}
	return document.Encode(!b.Options.NoJinja), nil
}
