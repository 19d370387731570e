package snapshot

import (
	"slices"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/payload"
)

// Input returns the payload's input without its token and sources, and the cause if the snapshot cannot be rendered.
func (s *Snapshot) Input() (payload.Input, conditions.Cause) {
	spec, problem := s.Config.Spec.Parse()
	options, invalid := annotation.Parse(s.Config.Annotations)
	switch {
	case !problem.IsZero():
	case len(invalid) > 0:
		problem = conditions.NewCause(conditions.InvalidAnnotation, "%v", invalid.ToAggregate())
	case slices.ContainsFunc(s.Sources, func(source Source) bool { return source.Kind == payload.Secret && source.Name == s.Config.Name }):
		// Each write of the data Secret would change a source, and so trigger another write.
		problem = conditions.NewCause(conditions.InvalidSpec, "The config reads Secret %s, which is the name of its own data Secret: rename one of them", s.Config.Name)
	case s.Owner.Version == "":
		problem = conditions.NewCause(conditions.Reason(payload.UnsupportedVersion),
			"The Kubernetes version is empty: set %s on %s", s.Owner.Field("version"), s.Owner)
	default:
		problem = s.ControlPlaneUnreadable
	}
	userSpec := *spec
	userSpec.JoinConfiguration.Discovery = RemoveInherited(spec.JoinConfiguration.Discovery, s.Inherited())
	return payload.Input{
		Role: s.Role(), Spec: &userSpec, Options: options,
		KubernetesVersion: s.Owner.Version, Cluster: s.Cluster.Cluster,
	}, problem
}
