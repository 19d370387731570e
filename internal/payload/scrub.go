package payload

import (
	"slices"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload/cloudconfig"
	"github.com/bootstream/bootstream/internal/payload/ignition"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

// Scrubbed replaces each value that Scrub removes.
const Scrubbed = plan.Scrubbed

// Scrub returns published data as a valid document of the same format, without private keys, tokens,
// passwords and content that came from a Secret. A file is kept only if spec still holds its content
// inline. Scrub is idempotent.
func Scrub(data []byte, spec *bootstrapv1.KubeadmConfigSpec, options annotation.Options) ([]byte, error) {
	p, err := unpack(data)
	if err != nil {
		// Secrets cannot be identified in unreadable data, so none of it is kept.
		p = published{}
	}
	if ignition.Is(p.document) || spec.Format == bootstrapv1.Ignition && !cloudconfig.Is(p.document) {
		return p.pack(ignition.Scrub(p.document, options.IgnitionVersion, newInlineFileMatcher(spec))), nil
	}
	return p.pack(cloudconfig.Scrub(p.document, buildInlinePlan(spec, options), newInlineFileMatcher(spec))), nil
}

func newInlineFileMatcher(spec *bootstrapv1.KubeadmConfigSpec) plan.Public {
	return func(published plan.File) bool {
		return slices.ContainsFunc(spec.Files, func(file bootstrapv1.File) bool {
			return file.Path == published.Path && plan.Mask(plan.EndLine(file.Content)) == plan.Mask(published.Content)
		})
	}
}
