package watcher

import (
	"reflect"
	"time"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// observation is the result of one evaluation of an object.
type observation struct {
	// event is nil if nothing is due.
	event *events.Observed
	// decision is set for a config.
	decision decision.Decision
	// untrack is true if the tracker can be deleted.
	untrack bool
}

func (reader *trackingReader) observeObject(tr *tracker, now time.Time) observation {
	switch tr.ref.Kind {
	case events.KindConfig:
		return reader.observeConfig(tr, now)
	case events.KindInitLock:
		return reader.observeLock(tr, now)
	default:
		return reader.observeOwnerData(tr)
	}
}

// isUrgent reports whether the work includes a token renewal.
func (o *observation) isUrgent() bool {
	return o.decision.Action.IsRenewal() || o.decision.FallbackAction.IsRenewal() || o.decision.RenewOnFailure
}

// hasSameWork reports whether reconciling o would have the same result as reconciling other.
func (o *observation) hasSameWork(other *observation) bool {
	a, b := o.decision, other.decision
	a.RequeueAt = time.Time{}
	b.RequeueAt = time.Time{}
	if o.event.Config != nil && !reflect.DeepEqual(o.event.Config.DataSecret, other.event.Config.DataSecret) {
		return false
	}
	return a == b && o.hasSameInputs(other)
}

// hasSameInputs is like hasSameWork, but ignores the fields that a reconcile itself writes.
func (o *observation) hasSameInputs(other *observation) bool {
	a, b := o.event, other.event
	return reflect.DeepEqual(getConfigInputs(a.Config), getConfigInputs(b.Config)) &&
		reflect.DeepEqual(getOwnerInputs(a.OwnerData), getOwnerInputs(b.OwnerData)) && reflect.DeepEqual(a.InitLock, b.InitLock)
}

func getConfigInputs(s *snapshot.Snapshot) *snapshot.Snapshot {
	if s == nil {
		return nil
	}
	in := *s
	in.Time = time.Time{}
	in.DataSecret = nil
	in.Inputs = record.Inputs{}
	in.Repairs = snapshot.Repairs{}
	in.Config.Version.ResourceVersion = ""
	in.Config.Status = bootstrapv1.KubeadmConfigStatus{}
	return &in
}

// getOwnerInputs leaves out the preconditions, which change with every write to the owner's status.
func getOwnerInputs(state *snapshot.OwnerData) *snapshot.OwnerData {
	if state == nil {
		return nil
	}
	in := *state
	in.OwnerVersion = ""
	in.ConfigVersion = ""
	return &in
}
