package renderer

import (
	"strconv"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
)

// deriveToken returns the config's token for a counter.
func (p *planBuilder) deriveToken(counter uint64) (string, error) {
	key, err := p.keys.Current()
	if err != nil {
		return "", err
	}
	return token.Derive(key, p.snapshot.Config.Version.UID, counter), nil
}

// issueToken adds the creation of a new token to the plan, and records the token in rec.
func (p *planBuilder) issueToken(rec *record.Record) (string, error) {
	rec.Counter = p.getNextCounter() + p.snapshot.Collisions
	value, err := p.deriveToken(rec.Counter)
	rec.Token = record.Token{ID: token.ID(value), Expires: p.snapshot.Schedule().GetExpiry(p.snapshot.Time)}
	p.plan.NewToken = value
	return value, err
}

// getNextCounter returns the counter of the token to issue. Retries get the
// same counter, so they create no extra token.
//
// A single node's counter is zero, so that its deleted Secret can be rendered again. A
// pool's counter must never repeat, or a revoked token would be published again.
// A restore rolls back everything stored in the management cluster, so the
// counter also depends on the leader session, which a restore ends.
func (p *planBuilder) getNextCounter() uint64 {
	s := p.snapshot
	switch {
	case !s.Owner.Pool || p.isFirstAttempt():
		return 0
	case s.DataSecret != nil:
		return token.NewCounter(s.Session, s.DataSecret.Version.ResourceVersion)
	case conditions.HasData(&s.Config.Status) || s.FormerRecord != nil:
		return token.NewCounter(s.Session, s.Config.Version.ResourceVersion, strconv.FormatUint(s.Record().Counter, 10))
	default:
		return token.NewCounter(s.Session)
	}
}

// isFirstAttempt reports whether the config is new and no data Secret has been seen for it.
func (p *planBuilder) isFirstAttempt() bool {
	return decision.IsNew(p.snapshot) && p.snapshot.DataSecret == nil && p.snapshot.FormerRecord == nil
}
