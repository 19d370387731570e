package watcher

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/pkg/events"
)

// milestoneState records whether a config has reached a milestone.
type milestoneState uint8

const (
	milestoneUnknown milestoneState = iota
	milestonePending
	milestoneReached
)

// milestones is the state of each milestone at a config's last evaluation.
type milestones struct{ joined, ownerDeleted, configDeleted milestoneState }

// publishMilestones publishes the milestones that a config has reached since its last evaluation. The first
// evaluation publishes none, so a new leader does not repeat them for every config.
func (session *leaderSession) publishMilestones(tr *tracker, s *snapshot.Snapshot) {
	m := &tr.lastKnown.milestones
	if s.Owner != nil {
		session.updateMilestone(tr, s, &m.joined, s.Owner.Joined, events.NodeJoined)
		session.updateMilestone(tr, s, &m.ownerDeleted, s.Owner.Deleting, events.OwnerDeleted)
	}
	session.updateMilestone(tr, s, &m.configDeleted, s.Config.Deleting, events.ConfigDeleted)
}

func (session *leaderSession) updateMilestone(tr *tracker, s *snapshot.Snapshot, state *milestoneState, isReached bool, milestone events.Milestone) {
	crossed := isReached && *state == milestonePending
	if *state = milestonePending; isReached {
		*state = milestoneReached
	}
	if !crossed || session.upstreamIsLeader {
		return
	}
	note := &events.Note{Milestone: milestone, Reconcile: events.Reconcile{Ref: tr.ref, Session: session.id, Number: tr.reconcileCount, ObservedAt: s.Time}}
	if s.Owner != nil {
		note.Reconcile.ClusterName = s.Owner.ClusterName
		note.Reconcile.Owner = s.Owner.String()
	}
	session.spawn(func(ctx context.Context) {
		if err := session.broker.Publish(ctx, note); err != nil && ctx.Err() == nil {
			session.publishLogLimiter.Do(func() { klog.FromContext(ctx).Error(err, "Could not log a milestone", note.Reconcile.LogValues()...) })
			session.streams.requestRepair()
		}
	})
}
