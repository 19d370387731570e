package decision

import (
	"cmp"
	"fmt"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

func decideWithSecret(s *snapshot.Snapshot) Decision {
	options, _ := annotation.Parse(s.Config.Annotations)
	controlled := s.DataSecret.Controller.UID == s.Config.Version.UID
	// A joined node needs no record, so migrating existing Machines from upstream writes nothing.
	usesRecord := !s.Owner.Joined || options.ScrubAfterJoin

	switch {
	case s.DataSecret.Unsaved && (usesRecord || !controlled):
		// Token renewal takes priority. The failed write is retried whenever no token action is due.
		result := decideForPublishedData(s, options)
		if result.Action == Report {
			result.Action = Adopt
		}
		return result
	case !controlled && !isOrphaned(s):
		return Decision{Action: Report, Report: ReportForeignSecret(s)}
	case !controlled || usesRecord && s.DataSecret.Record == nil:
		return Decision{Action: Adopt, Report: buildReadyReport(s)}
	default:
		return decideForPublishedData(s, options)
	}
}

func decideForPublishedData(s *snapshot.Snapshot, options annotation.Options) Decision {
	if s.Owner.Pool {
		return decideForPool(s, options)
	}
	return decideForNode(s, options)
}

// isOrphaned reports whether the Secret was this config's before a restore
// dropped its owner reference or changed the config's UID.
func isOrphaned(s *snapshot.Snapshot) bool {
	secret, name := s.DataSecret, s.Config.Name
	if secret.ClusterName != s.Cluster.Name {
		return false
	}
	inUse := s.Owner.DataSecretName == name
	if secret.Controller.Kind == "" {
		return inUse || secret.Record != nil && secret.Record.Config == name
	}
	// Unless the owner already boots from the Secret, the Secret belongs to a deleted config of the same name and awaits
	// garbage collection.
	return inUse && secret.Controller.Kind == "KubeadmConfig" && secret.Controller.Name == name
}

// ReportForeignSecret returns the report for a config whose name is used by a Secret that is not its own.
func ReportForeignSecret(s *snapshot.Snapshot) conditions.Report {
	name := s.Config.Name
	if !s.Owner.Pool && s.Owner.DataSecretName == name && conditions.GetPublished(&s.Config.Status) == (conditions.Published{}) {
		// The user supplied the Secret, under the config's name.
		return conditions.Report{DataSecretName: name}
	}
	ownership := "was not made for this KubeadmConfig"
	if c := s.DataSecret.Controller; c.Kind != "" {
		ownership = fmt.Sprintf("is controlled by %s %s (UID %s)", c.Kind, c.Name, c.UID)
	}
	return conditions.Report{Blocker: conditions.NewCause(conditions.ForeignSecret,
		"Secret %s already exists and %s: delete it, or give the config another name", name, ownership)}
}

// buildReadyReport returns the report for a config whose data is published.
func buildReadyReport(s *snapshot.Snapshot) conditions.Report {
	r := conditions.Report{DataSecretName: s.Config.Name, Warning: cmp.Or(s.PoolUnwritable, s.ClusterWarning)}
	if s.Owner.Pool {
		return r
	}
	if rec := s.Record(); s.DataSecret != nil && rec.Digest != "" {
		r.Published = conditions.Published{Role: rec.Role, Digest: cmp.Or(rec.Fingerprint, rec.Digest)}
	}
	// Annotation edits propagate to running Machines in place, so an invalid one is only a warning and must not make them
	// unready.
	if _, errs := annotation.Parse(s.Config.Annotations); len(errs) > 0 {
		r.Warning = conditions.NewCause(conditions.InvalidAnnotation, "%v", errs.ToAggregate())
	}
	return r
}
