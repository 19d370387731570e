package handback

import (
	"context"
	"maps"
	"slices"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/migration"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
)

func isServedByUpstream(m *migration.ConfigInfo) bool {
	kind := m.OwnerObject.GroupVersionKind().GroupKind()
	return kind == owner.Machine.GroupKind() || kind == owner.MachinePool.GroupKind()
}

// findUnsupportedFeatures reports the features that a config uses and upstream does not implement.
func findUnsupportedFeatures(ctx context.Context, m *migration.ConfigInfo) (migration.Findings, error) {
	findings := findPermanentFailures(m)
	if !m.InUse() {
		return findings, nil
	}
	subject, cluster := migration.RefTo(m.Owner.Kind, m.OwnerObject), migration.RefTo("Cluster", m.ClusterObject)
	if !isServedByUpstream(m) {
		findings.Add(migration.Warning, subject, "upstream serves only Machines and MachinePools, so nothing will reconcile KubeadmConfig %s", m.Config.Name)
		return findings, nil
	}
	if names := listFeatures(m); names != "" && m.Owner.Pool {
		findings.Add(migration.Warning, subject, "upstream ignores the annotations %s of KubeadmConfig %s, and renders without them at its next rotation", names, m.Config.Name)
	} else if names != "" {
		findings.Add(migration.Warning, cluster, "upstream ignores the annotations %s that its Machines' configs have, so new Machines go without", names)
	}
	if spec, _ := m.Config.Spec.Parse(); spec.Format == bootstrapv1.Ignition {
		findings.Add(migration.Warning, cluster, "it has Ignition configs: upstream refuses them without its KubeadmBootstrapFormatIgnition feature gate")
	}
	if m.Owner.Pool {
		findings = append(findings, findPendingWork(m, subject)...)
	}
	_, err := m.ReadKubeconfig(ctx)
	defaultName := secret.Name(m.Cluster.Name, secret.Kubeconfig)
	if k := m.Kubeconfig; k.SecretName != "" && (k.SecretName != defaultName || k.Key != secret.KubeconfigDataName) {
		findings.Add(migration.Warning, cluster, "upstream reaches it through key %q of Secret %s, not key %q of Secret %s",
			secret.KubeconfigDataName, defaultName, k.Key, k.SecretName)
	}
	return findings, err
}

// findPermanentFailures warns of each failure that still holds after its condition
// is dropped, and that upstream does not report.
func findPermanentFailures(m *migration.ConfigInfo) migration.Findings {
	var findings migration.Findings
	addWarning := func(cause conditions.Cause) {
		findings.Add(migration.Warning, m.Ref(), "handback drops its %s condition, which upstream does not report: %s", cause.Reason, cause.Message)
	}
	if revocation := getRevocation(m); !revocation.IsZero() {
		addWarning(revocation)
	}
	if blocker := conditions.GetBlocker(&m.Config.Status); blocker.Reason == conditions.DataLost {
		addWarning(blocker)
	}
	return findings
}

// getRevocation returns the TokenRevoked cause from the status or else from the
// record, which still has it after an earlier handback. It is zero if there is none.
func getRevocation(m *migration.ConfigInfo) conditions.Cause {
	if blocker := conditions.GetBlocker(&m.Config.Status); blocker.Reason == conditions.TokenRevoked {
		return blocker
	}
	if recorded := m.Record().Token; recorded.State == record.Revoked && m.MayYetJoin() && !m.Owner.Pool {
		return decision.NewRevokedCause(recorded.ID, m.Owner.String())
	}
	return conditions.Cause{}
}

// listFeatures lists the opt-in annotations, without their prefix.
func listFeatures(m *migration.ConfigInfo) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.Config.Annotations)), func(name string) bool { return name == annotation.Rotate })
	return strings.ReplaceAll(strings.Join(names, ", "), annotation.Prefix, "")
}

// findPendingWork reports work on a pool that bootstream has not finished and upstream does not implement.
func findPendingWork(m *migration.ConfigInfo, pool migration.Ref) migration.Findings {
	var findings migration.Findings
	if m.Secret == nil && conditions.HasData(&m.Config.Status) {
		findings.Add(migration.Warning, pool, "its data Secret is missing: let bootstream make it again, and then hand back")
	}
	if rec := m.Record(); rec.Token.ID != "" && (rec.HasPendingRevocations() || decision.GetRotationRequest(m.Snapshot) != nil) {
		findings.Add(migration.Warning, pool, "a request from bootstream rotate is not yet served: let bootstream finish, and then hand back")
	}
	return findings
}
