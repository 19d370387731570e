package checker

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// firstStatusTimeout is how long a config may have no status beyond the grace: the services wait this long for its owner.
const firstStatusTimeout = 6 * time.Second

// checkServed requires a first status for every config. Only an outage in its
// own namespace, or everywhere, excuses it, whatever happens in other namespaces.
func (j *evaluator) checkServed(n *node) {
	created := n.config.start().seen
	deadline := created.Add(firstStatusTimeout + j.Grace)
	served := earliest(n.config.first(func(c config) bool { return c.hasStatus }).seen, n.config.end.seen)
	if served.After(deadline) && !j.isExcused(n, created, deadline) {
		j.reportViolation(NoStarvation, deadline, "%s had no status after %v", n, deadline.Sub(created))
	}
}

// checkChecksumFollowsInputs requires the data Secret's config-checksum to change only with data other than the token.
func (j *evaluator) checkChecksumFollowsInputs(n *node) {
	data := n.getDataInUse()
	for index := 1; index < len(data); index++ {
		previous, current := data[index-1], data[index]
		// A deleted Secret takes the checksum along, and another key computes another.
		recomputed := j.keyChanged && previous.of != current.of
		if previous.state.checksum != current.state.checksum && previous.state.inputsDigest == current.state.inputsDigest && current.exact() && !recomputed {
			j.reportViolation(OnlyInputsRoll, current.seen, "the config-checksum of %s changed at resourceVersion %d, and its data did not", n, current.latest)
		}
	}
}

// checkPoolFollowsChecksum requires the pool's values of config-checksum to be the Secret's, in order, and never to be removed.
func (j *evaluator) checkPoolFollowsChecksum(n *node) {
	if n.owner == nil {
		return
	}
	remaining, announced := n.data, ""
	for _, v := range n.owner.versions {
		if v.state.config != n.config.name || v.state.checksum == announced {
			continue
		}
		announced = v.state.checksum
		hasChecksum := func(p publication) bool { return p.state.checksum == announced && !v.before(p.revisionRange) }
		index := slices.IndexFunc(remaining, hasChecksum)
		if index >= 0 {
			remaining = remaining[index:]
		} else if announced == "" || slices.ContainsFunc(n.data, hasChecksum) {
			j.reportViolation(OnlyInputsRoll, v.seen, "the pool of %s went back to config-checksum %q at resourceVersion %d", n, announced, v.latest)
		}
	}
}

// rotation is a successful `bootstream rotate`.
type rotation struct {
	config     types.UID
	oldToken   string
	revoked    bool
	reportedAt time.Time
}

// checkRotations requires that each rotation was complete when the command reported it.
func (j *evaluator) checkRotations(n *node) {
	for _, r := range j.rotations {
		if r.config != n.config.uid {
			continue
		}
		if !slices.ContainsFunc(n.getTokenUsages(), func(u tokenUsage) bool { return u.token == r.oldToken && u.superseded.Before(r.reportedAt) }) {
			j.reportViolation(NoFalseAllClear, r.reportedAt, "%s still published token %s after `rotate`", n, getTokenID(r.oldToken))
		}
		if r.revoked && !slices.ContainsFunc(j.getTokenLifecycles(r.oldToken), func(l *lifecycle[token]) bool { return l.end.seen.Before(r.reportedAt) }) {
			j.reportViolation(NoFalseAllClear, r.reportedAt, "token %s of %s still existed after `rotate --revoke`", getTokenID(r.oldToken), n)
		}
	}
}
