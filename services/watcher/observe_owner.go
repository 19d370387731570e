package watcher

import (
	"slices"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// needsDataTracking is true for a pool, whose provider must be notified of new data, and for a node that has not
// yet booted from a user-supplied Secret.
func needsDataTracking(o *owner.Owner) bool {
	return !o.Deleting && (o.Pool || o.BringsOwnData() && !o.Joined)
}

func (reader *trackingReader) observeOwnerData(tr *tracker) observation {
	k := reader.session.kinds[tr.ref.Kind]
	if k == nil || k.store == nil {
		// watchKind recreates the tracker once the kind can be watched.
		return observation{untrack: true}
	}
	e := k.store.getEntry(reader, tr.ref.Namespace, tr.ref.Name)
	if e == nil || !needsDataTracking(&e.value.Owner) {
		return observation{untrack: true}
	}
	cluster := reader.session.caches.clusters.getEntry(reader, e.namespace, e.value.ClusterName)
	secret := reader.findDataSecret(tr.ref, e)
	if cluster == nil || cluster.value.Paused || secret == nil {
		return observation{}
	}

	state := &snapshot.OwnerData{
		Namespace: e.namespace, Resource: k.resource, Owner: e.value.Owner, CurrentAnnotations: e.value.annotations,
		SecretName: secret.name, Secret: *newDataSecret(secret), OwnerVersion: e.version.ResourceVersion,
	}
	if !reader.prepareOwnerData(tr, state, e.value.watchLabel) {
		return observation{}
	}
	if tr.data.Describes(secret.version) {
		state.Content = tr.data.Content
		if revision, err := state.GetRevision(reader.session.keys); err == nil && state.BuildAnnotations(revision) == state.CurrentAnnotations {
			return observation{}
		}
	}
	return observation{event: &events.Observed{OwnerData: state, Reconcile: events.Reconcile{ClusterName: cluster.name}}}
}

// prepareOwnerData fills in the fields of state that determine the owner's annotations, and reports whether the
// owner needs to be annotated or its Secret validated.
func (reader *trackingReader) prepareOwnerData(tr *tracker, state *snapshot.OwnerData, watchLabel string) bool {
	annotate := state.Owner.Pool && state.Secret.ClusterName != ""
	config := reader.session.caches.configs.getEntry(reader, state.Namespace, state.SecretName)
	var writer *tracker
	if config != nil {
		if writer = reader.getTracker(reader.session.caches.configs.newRef(config.namespace, config.name)); writer != nil {
			writer.lastKnown.applyUnsavedRecord(&state.Secret)
		}
	}
	if config == nil || config.version.UID != state.Secret.Controller.UID && !state.Secret.Unsaved {
		state.Annotate = annotate && reader.session.options.WakeOtherPools
		return reader.session.isInScope(watchLabel) && (state.Annotate || state.Owner.BringsOwnData())
	}

	state.Annotate = annotate
	state.OurConfig = config.name
	state.ConfigVersion = config.version.ResourceVersion
	// The outcome of bootstream's own write has the data's digest, which saves a read of the Secret.
	if writer != nil {
		if writer.data.Describes(state.Secret.Version) {
			tr.data = writer.data
		}
		state.ChecksumUnconfirmed = writer.lastKnown.currentSecret != state.Secret.Version
		reader.pending = reader.pending || writer.isInFlight() && tr.data.Secret != state.Secret.Version
	}
	return annotate && state.Owner.Uses(config.name) && !config.value.Paused
}

// findDataSecret finds the Secret that an owner boots from: the one that its
// bootstrap config controls, else the one that it names.
func (reader *trackingReader) findDataSecret(ownerRef events.Ref, e *entry[cachedOwner]) *entry[*cachedSecret] {
	var named *entry[*cachedSecret]
	if e.value.DataSecretName != "" {
		named = reader.session.caches.secrets.getEntry(reader, e.namespace, e.value.DataSecretName)
	}
	ref := e.value.ConfigRef
	if ref.Name == "" {
		configs := reader.session.caches.configs.listGroup(reader, newConfigGroupRef(ownerRef))
		if named != nil || len(configs) == 0 {
			return named
		}
		ref.Name = configs[0].name
	}
	if e.value.Uses(ref.Name) {
		// A KubeadmConfig's data Secret has the config's name.
		if s := reader.session.caches.secrets.getEntry(reader, e.namespace, ref.Name); s != nil && newDataSecret(s).Controller.Name == ref.Name {
			return s
		}
		return named
	}
	controlled := reader.session.caches.secrets.listGroup(reader, newSecretGroupRef(e.namespace, ref.Kind, ref.Name))
	if len(controlled) == 0 || slices.Contains(controlled, named) {
		return named
	}
	return controlled[0]
}

func (session *leaderSession) isInScope(watchLabel string) bool {
	return session.options.WatchFilter == "" || watchLabel == session.options.WatchFilter
}
