package watcher

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/pkg/events"
)

// snapshotBuilder builds one config's snapshot.
type snapshotBuilder struct {
	reader    *trackingReader
	snapshot  *snapshot.Snapshot
	lastKnown *lastKnownState
	namespace string
	// written is the data Secret's revision after the config's last reconcile.
	written events.DataRevision
}

func (reader *trackingReader) observeConfig(tr *tracker, now time.Time) observation {
	current := reader.session.caches.configs.getEntry(reader, tr.ref.Namespace, tr.ref.Name)
	if current != nil {
		if current.version.UID != tr.lastKnown.config.getVersion().UID {
			tr.lastKnown = lastKnownState{}
			if current.value.Created.Before(reader.session.restoredAt) {
				tr.lastKnown.restore = snapshot.RecordRestored
			}
		}
		tr.lastKnown.config = current
	} else if tr.lastKnown.config == nil {
		return observation{untrack: true}
	}

	s := &snapshot.Snapshot{
		Time: now, Session: reader.session.id, Tokens: reader.session.options.Tokens, Config: tr.lastKnown.config.value.Config,
		Collisions: tr.lastKnown.collisionCount, Repairs: tr.lastKnown.repairs,
	}
	s.Config.Deleting = s.Config.Deleting || current == nil
	builder := &snapshotBuilder{reader: reader, snapshot: s, lastKnown: &tr.lastKnown, namespace: tr.ref.Namespace, written: tr.data}
	builder.build()
	s.Restore = tr.lastKnown.restore
	reader.session.publishMilestones(tr, s)
	if decision.HasCurrentPoolData(s) && tr.lastKnown.currentSecret != s.DataSecret.Version {
		tr.lastKnown.currentSecret = s.DataSecret.Version
		reader.session.enqueueDependents(getReconcilesRef(tr.ref))
	}

	tr.lastKnown.deleted = current == nil
	tr.lastKnown.activeTokenExpiry = decision.GetActiveTokenExpiry(s)

	o := observation{decision: decision.Decide(s)}
	if o.decision.Action == decision.Nothing {
		o.untrack = current == nil && o.decision.RequeueAt.IsZero()
		return o
	}
	o.event = &events.Observed{Config: s}
	if s.Owner != nil {
		o.event.Reconcile.ClusterName = s.Owner.ClusterName
		o.event.Reconcile.Owner = s.Owner.String()
	}
	return o
}

func (b *snapshotBuilder) build() {
	b.addDataSecret()
	if !b.addOwner() {
		return
	}
	cluster := b.addCluster()
	hadData := b.snapshot.DataSecret != nil || b.snapshot.Owner.DataSecretName != "" || conditions.HasData(&b.snapshot.Config.Status)
	if cluster == nil || b.snapshot.Owner.Joined && hadData {
		return
	}
	b.snapshot.Kubeconfig = b.reader.resolveKubeconfig(cluster)
	b.snapshot.ClusterWarning = cluster.value.kubeconfig.Warning()
	if b.snapshot.Owner.Pool || b.snapshot.DataSecret == nil {
		b.addSources(cluster)
	}
	if b.snapshot.DataSecret == nil && b.snapshot.Role() == payload.Init {
		b.addInitLockCandidates()
	}
}

func (b *snapshotBuilder) addDataSecret() {
	b.snapshot.DataSecret = newDataSecret(b.reader.session.caches.secrets.getEntry(b.reader, b.namespace, b.snapshot.Config.Name))
	if b.snapshot.DataSecret == nil {
		b.snapshot.FormerRecord = b.lastKnown.record
		return
	}
	b.lastKnown.applyUnsavedRecord(b.snapshot.DataSecret)
	if b.snapshot.DataSecret.Unsaved || b.snapshot.DataSecret.Controller.UID == b.snapshot.Config.Version.UID {
		b.lastKnown.updateRecord(b.snapshot.DataSecret)
	}
	if b.snapshot.DataSecret.Record == nil {
		b.snapshot.FormerRecord = b.lastKnown.record
	}
}

// detectAlteration compares a pool's Secret with its record. The watcher has no
// Secret's content, so it uses the first of revisions that describes this version.
func (b *snapshotBuilder) detectAlteration(revisions ...events.DataRevision) {
	secret := b.snapshot.DataSecret
	if secret == nil || secret.Record == nil {
		return
	}
	index := slices.IndexFunc(revisions, func(revision events.DataRevision) bool { return revision.Describes(secret.Version) })
	secret.Altered = secret.Altered || secret.ClusterName != b.snapshot.Owner.ClusterName || index >= 0 && !revisions[index].Content.Matches(secret.Record)
}

func (b *snapshotBuilder) addOwner() bool {
	ref := b.lastKnown.config.value.owner
	switch {
	case ref.Name == "":
		b.snapshot.Unresolved = conditions.NewCause(conditions.WaitingForOwner,
			"Waiting for an owner: name this config in the bootstrap.configRef of a Machine or MachinePool, or give it a controller reference")
		return false
	case ref.Kind == owner.MachinePool && !b.reader.session.options.MachinePools:
		b.snapshot.Unresolved = conditions.NewCause(conditions.KindUnreadable, "The owner is a MachinePool: run bootstream with --feature-gates=MachinePool=true")
		return false
	}
	k := b.reader.getKindWatch(ref.Kind)
	if k.store == nil {
		b.snapshot.Unresolved = conditions.NewCause(conditions.KindUnreadable, "Cannot read the owner, %s %s: %s", ref.Kind.Kind, ref.Name, k.errorMessage)
		return false
	}

	current := k.store.getEntry(b.reader, b.namespace, ref.Name)
	last := b.lastKnown.owner
	switch {
	case current != nil:
		b.lastKnown.owner = current
		b.snapshot.Owner = &current.value.Owner
	case last != nil && last.name == ref.Name && last.value.Kind == ref.Kind.Kind:
		b.snapshot.Owner = new(last.value.Owner)
		b.snapshot.Owner.Deleting = true
	default:
		b.snapshot.Unresolved = conditions.NewCause(conditions.WaitingForOwner, "Waiting for the owner, %s %s, to exist", ref.Kind.Kind, ref.Name)
		return false
	}
	if b.snapshot.Owner.Pool {
		b.snapshot.Inputs = record.Inputs{Config: b.snapshot.Config.Version.UID, Versions: map[string]string{}}
		b.recordInputVersion(events.KindConfig, b.snapshot.Config.Name, b.snapshot.Config.Version)
		b.recordInputVersion(k.store.kind, ref.Name, b.lastKnown.owner.version)
		var read events.DataRevision
		if tr := b.reader.getTracker(k.store.newRef(b.namespace, ref.Name)); tr != nil {
			b.snapshot.PoolUnwritable = tr.refusal
			read = tr.data
		}
		b.detectAlteration(b.written, read)
		if b.snapshot.Record().ConfigChecksum == "" {
			b.snapshot.PoolChecksum = b.lastKnown.owner.value.annotations.ConfigChecksum
		}
	}
	return true
}

func (b *snapshotBuilder) addCluster() *entry[cachedCluster] {
	name := b.snapshot.Owner.ClusterName
	if name == "" {
		b.snapshot.Unresolved = conditions.NewCause(conditions.ContractNotMet, "%s names no cluster: set its spec.clusterName, or its %s label", b.snapshot.Owner, clusterv1.ClusterNameLabel)
		return nil
	}
	cluster := b.reader.session.caches.clusters.getEntry(b.reader, b.namespace, name)
	if cluster == nil {
		b.snapshot.Unresolved = conditions.NewCause(conditions.WaitingForCluster, "Waiting for Cluster %s, which %s names, to exist", name, b.snapshot.Owner)
		return nil
	}
	b.snapshot.Cluster = new(cluster.value.Cluster)
	b.recordInputVersion(kindCluster, name, cluster.version)
	return cluster
}

func (b *snapshotBuilder) addSources(cluster *entry[cachedCluster]) {
	in, _ := b.snapshot.Input()
	for _, source := range payload.References(in.Role, in.Spec, in.Options, cluster.name) {
		var version snapshot.Version
		if source.Kind == payload.Secret {
			version = b.reader.session.caches.secrets.getEntry(b.reader, b.namespace, source.Name).getVersion()
		} else {
			version = b.reader.session.caches.configMaps.getEntry(b.reader, b.namespace, source.Name).getVersion()
		}
		b.snapshot.Sources = append(b.snapshot.Sources, snapshot.Source{Source: source, Version: version})
		b.recordInputVersion(events.Kind(source.Kind), source.Name, version)
	}
	if cluster.value.HasControlPlaneProvider && payload.NeedsControlPlaneVersion(in.Spec, in.Options) {
		var controlPlane *entry[cachedOwner]
		if controlPlane, b.snapshot.ControlPlaneUnreadable = b.reader.getControlPlane(cluster); controlPlane != nil {
			b.snapshot.Cluster.ControlPlaneVersion = controlPlane.value.Version
			b.recordInputVersion(events.Kind(controlPlane.value.Kind), controlPlane.name, controlPlane.version)
		}
	}
}

func (reader *trackingReader) getControlPlane(cluster *entry[cachedCluster]) (*entry[cachedOwner], conditions.Cause) {
	ref := cluster.value.controlPlane
	k := reader.getKindWatch(schema.GroupVersionKind{Group: ref.APIGroup, Kind: ref.Kind})
	if k.store == nil {
		return nil, conditions.NewCause(conditions.KindUnreadable, "Cannot read the control plane, %s %s: %s", ref.Kind, ref.Name, k.errorMessage)
	}
	controlPlane := k.store.getEntry(reader, cluster.namespace, ref.Name)
	if controlPlane == nil {
		return nil, conditions.NewCause(conditions.WaitingForControlPlane, "Waiting for the control plane, %s %s, to exist", ref.Kind, ref.Name)
	}
	return controlPlane, conditions.Cause{}
}

func (b *snapshotBuilder) addInitLockCandidates() {
	b.snapshot.InitLock = b.reader.session.caches.configMaps.getEntry(b.reader, b.namespace, initlock.Name(b.snapshot.Cluster.Name)).getVersion()
	for _, machine := range b.reader.getKindWatch(owner.Machine).store.listGroup(b.reader, newMachineGroupRef(b.namespace, b.snapshot.Cluster.Name)) {
		if machine.name != b.snapshot.Owner.Name {
			b.snapshot.ControlPlaneMachines = append(b.snapshot.ControlPlaneMachines,
				snapshot.ControlPlaneMachine{Name: machine.name, UID: machine.version.UID, HasData: machine.value.DataSecretName != ""})
		}
	}
}

// recordInputVersion records the resourceVersion of an input. It does nothing unless the owner is a pool.
func (b *snapshotBuilder) recordInputVersion(kind events.Kind, name string, version snapshot.Version) {
	if b.snapshot.Inputs.Versions != nil && version.Exists() {
		b.snapshot.Inputs.Versions[string(kind)+"/"+name] = version.ResourceVersion
	}
}
