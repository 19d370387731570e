package checker

import (
	"slices"
	"time"
)

// node is one config, with its owner and all the data that was published for it.
type node struct {
	config *lifecycle[config]
	// owner is nil if there never was one.
	owner *lifecycle[owner]
	data  []publication
}

// publication is one version of a data Secret.
type publication struct {
	version[secret]
	of *lifecycle[secret]
	// end is when it was replaced or deleted.
	end revisionRange
}

func (j *evaluator) buildNode(config *lifecycle[config]) *node {
	n, ref := &node{config: config}, config.last().owner
	for _, candidate := range slices.Concat(j.machines[ref.Name], j.pools[ref.Name]) {
		if candidate.uid == ref.UID {
			n.owner = candidate
		}
	}
	for _, l := range j.secrets[config.name] {
		for i, v := range l.versions {
			if v.state.config == config.uid {
				n.data = append(n.data, publication{version: v, of: l, end: l.next(i)})
			}
		}
	}
	return n
}

// getDataInUse leaves out what a late writer published once the owner was gone.
func (n *node) getDataInUse() []publication {
	return slices.DeleteFunc(slices.Clone(n.data), func(p publication) bool { return n.owner == nil || !p.before(n.owner.end) })
}

func (n *node) String() string { return "KubeadmConfig " + n.config.name }

func (n *node) isPool() bool { return n.config.last().owner.Kind == "MachinePool" }

// getReportedAt is when the config first said that it has data, and so when a machine may have booted from it.
func (n *node) getReportedAt() revisionRange {
	return n.config.first(func(c config) bool { return c.hasData })
}

func (n *node) getJoinedAt() revisionRange {
	return n.owner.first(func(o owner) bool { return o.joined })
}

// getAbandonedAt is when the owner or the config began to go away, or the owner turned to another config.
func (n *node) getAbandonedAt() time.Time {
	if n.owner == nil {
		return n.config.start().seen
	}
	left := n.owner.first(func(o owner) bool { return o.deleting || o.config != n.config.name })
	return earliest(left.seen, n.owner.end.seen, n.config.end.seen)
}

// getFinishedAt is when no more nodes would join from the config's data.
func (n *node) getFinishedAt() time.Time { return earliest(n.getJoinedAt().seen, n.getAbandonedAt()) }

// tokenUsage is the time for which one token was the published one.
type tokenUsage struct {
	token string
	from  time.Time
	// superseded is when data with another token was published, or never.
	superseded time.Time
}

func (n *node) getTokenUsages() (uses []tokenUsage) {
	for _, p := range n.data {
		if last := len(uses) - 1; last >= 0 {
			if uses[last].token == p.state.token {
				continue
			}
			uses[last].superseded = p.seen
		}
		uses = append(uses, tokenUsage{token: p.state.token, from: p.seen, superseded: never.seen})
	}
	return slices.DeleteFunc(uses, func(u tokenUsage) bool { return u.token == "" })
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
