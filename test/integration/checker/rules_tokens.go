package checker

import (
	"slices"
	"time"
)

// rounding allows for expiries in whole seconds.
const rounding = time.Second

func isExpiredAt(l *lifecycle[token], when time.Time) bool {
	expires := l.last().expires
	return !expires.IsZero() && !when.Before(expires)
}

// isNearExpiryAt reports whether a token's Secret was so near its expiry that bootstream may replace it.
func (j *evaluator) isNearExpiryAt(l *lifecycle[token], when time.Time) bool {
	return isExpiredAt(l, when.Add(j.getExpiryMargin()))
}

func (j *evaluator) getExpiryMargin() time.Duration { return min(j.TTL/8, time.Minute) }

// getTokenLifecycles returns each Secret that a token has had.
func (j *evaluator) getTokenLifecycles(value string) []*lifecycle[token] {
	return slices.DeleteFunc(slices.Clone(j.tokens[getTokenID(value)]), func(l *lifecycle[token]) bool { return l.last().value != value })
}

// isRevocationRequested reports whether the test has revoked a token, or asked bootstream to.
func (j *evaluator) isRevocationRequested(n *node, u tokenUsage) bool {
	asked := n.config.first(func(c config) bool { return c.revocation != "" }) != never
	return j.revoked.Has(getTokenID(u.token)) || asked && !u.superseded.Equal(never.seen)
}

func (j *evaluator) checkTokensAuthenticate(n *node) {
	for _, u := range n.getTokenUsages() {
		id, lifecycles := getTokenID(u.token), j.getTokenLifecycles(u.token)
		if j.isPublishedBeforeCreation(u, lifecycles) {
			j.reportViolation(TokenBeforeSecret, u.from, "the Secret of %s named token %s first", n, id)
		}
		if j.isRevocationRequested(n, u) {
			continue
		}
		needed := earliest(n.getFinishedAt(), u.superseded.Add(j.Overlap-rounding), j.until)
		for i, l := range lifecycles {
			restored := never.seen
			if i+1 < len(lifecycles) {
				restored = lifecycles[i+1].start().seen
			}
			j.checkNoExpiry(n, l, u.from, needed, restored)
			// A writer may roll back a token that it made, or restored, for a reconcile that then failed.
			rolledBack := i+1 < len(lifecycles) || i > 0 && l.start().seen.After(u.from)
			if !rolledBack && !l.exists() && !j.isNearExpiryAt(l, l.end.seen) && l.end.seen.Add(j.getOwnerDeletionLag(n)).Before(needed) {
				j.reportViolation(TokensAuthenticate, l.end.seen, "token %s of %s was deleted before its expiry", id, n)
			}
		}
	}
}

func (j *evaluator) isPublishedBeforeCreation(u tokenUsage, lifecycles []*lifecycle[token]) bool {
	if len(lifecycles) == 0 {
		// It may have come and gone while the checker could not watch.
		return j.relistedAt.Before(u.from)
	}
	revision, absent := j.absentAt[getTokenID(u.token)]
	return absent && revision < lifecycles[0].start().earliest
}

// getOwnerDeletionLag is how long after a token's deletion the checker may observe its owner's deletion.
func (j *evaluator) getOwnerDeletionLag(n *node) time.Duration {
	if n.getAbandonedAt().Equal(never.seen) {
		return 0
	}
	return j.Grace
}

// checkNoExpiry looks for an expiry that passed while the token was needed.
func (j *evaluator) checkNoExpiry(n *node, l *lifecycle[token], from, to, restored time.Time) {
	for i, v := range l.versions {
		expiryWait, mended := v.state.expires, restored
		if i+1 < len(l.versions) {
			mended = l.next(i).seen
		}
		if expiryWait.Before(from) {
			expiryWait = from
		}
		if !v.state.expires.IsZero() && earliest(mended, to).Sub(expiryWait) > j.Grace && !j.isExcused(n, v.seen, expiryWait.Add(j.Grace)) {
			j.reportViolation(TokensAuthenticate, expiryWait, "token %s of %s lapsed at %s", l.name, n, expiryWait.Format(time.TimeOnly))
		}
	}
}

// checkNoSurplusToken bounds every expiry, and sees that no token is renewed once it has no use.
func (j *evaluator) checkNoSurplusToken(n *node) {
	longest := j.TTL + rounding
	if n.isPool() {
		// Its first rotation can be half a TTL late, and it has some time in reserve.
		longest += j.TTL/2 + j.Overlap + max(j.TTL/10, 2*time.Second)
	}
	uses := n.getTokenUsages()
	for _, l := range j.tokensFor[n.config.name] {
		if l.start().seen.Before(n.config.start().seen) && len(j.configs[n.config.name]) > 1 || l.start().seen.After(n.config.end.seen) {
			continue // Another config of the same name answers for it.
		}
		// One that is not published yet has a use for as long as the config wants data.
		unneededAt := n.getFinishedAt()
		if i := slices.IndexFunc(uses, func(u tokenUsage) bool { return u.token == l.last().value }); i >= 0 {
			unneededAt = earliest(unneededAt, uses[i].superseded)
		}
		for _, v := range l.versions {
			switch expires := v.state.expires; {
			case expires.IsZero() || expires.After(v.seen.Add(longest)):
				j.reportViolation(NoSurplusToken, v.seen, "token %s of %s was to last for more than %v", l.name, n, longest)
			case expires.After(unneededAt.Add(longest+j.Grace)) && !j.isExcused(n, unneededAt, v.seen):
				j.reportViolation(NoSurplusToken, v.seen, "token %s of %s was kept up after its use had ended", l.name, n)
			}
		}
	}
}

// checkRevocationPersists allows two cases of recreation of a revoked token. A create has no
// precondition, so a late one brings it back until its writer rolls it back or it
// expires: it must not be renewed. And one that nobody missed before it would
// have expired is indistinguishable from an expired token.
func (j *evaluator) checkRevocationPersists(n *node) {
	noticed := n.config.first(func(c config) bool { return c.blockedBy == "TokenRevoked" })
	uses := n.getTokenUsages()
	// A renewal that races the removal of a deleted Machine's token treats the removal as an expiry.
	removed := n.owner != nil && (!noticed.before(n.owner.end) || !noticed.before(n.owner.first(func(o owner) bool { return o.deleting })))
	if !removed && !slices.ContainsFunc(uses, func(u tokenUsage) bool { return j.isRevocationRequested(n, u) }) {
		j.reportViolation(TokensAuthenticate, noticed.seen, "%s reports a revocation that nobody made", n)
	}
	ready := slices.IndexFunc(n.config.versions, func(v version[config]) bool { return noticed.before(v.revisionRange) && v.state.ready })
	if ready >= 0 && n.config.versions[ready].before(n.getJoinedAt()) {
		j.reportViolation(RevocationHolds, n.config.versions[ready].seen, "%s was Ready again after it had reported a revocation", n)
	}
	for _, u := range uses {
		for _, l := range j.listRecreations(n, u) {
			if kept := l.first(func(t token) bool { return t.expires.After(l.versions[0].state.expires) }); kept != never {
				j.reportViolation(RevocationHolds, kept.seen, "token %s of %s came back and was extended", l.name, n)
			}
		}
	}
}

// listRecreations lists the Secrets that a revoked token has had since, but for any that replaced an expired one.
func (j *evaluator) listRecreations(n *node, u tokenUsage) (recreations []*lifecycle[token]) {
	lifecycles := j.getTokenLifecycles(u.token)
	revoked := slices.IndexFunc(lifecycles, func(l *lifecycle[token]) bool { return l.end.seen.After(u.from) && !j.isNearExpiryAt(l, l.end.seen) })
	if !j.isRevocationRequested(n, u) || revoked < 0 {
		return nil
	}
	noticed := earliest(n.config.first(func(c config) bool { return c.blockedBy == "TokenRevoked" }).seen, u.superseded)
	for _, l := range lifecycles[revoked+1:] {
		changed := l.versions[len(l.versions)-1].seen
		if noticed.Add(j.Grace).Before(l.start().seen) || changed.Add(j.getExpiryMargin()).Before(lifecycles[revoked].versions[0].state.expires) {
			recreations = append(recreations, l)
		}
	}
	return recreations
}
