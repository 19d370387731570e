package checker

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// CheckConverged returns nil if a namespace, or [AllNamespaces], has converged to the state required at the
// end: every config Ready, with data that follows its inputs and a token that is
// valid. A config is exempt only for a cause that the checker has seen, and
// that its conditions give. It makes no request, and goes by what it has seen so far.
func (c *Checker) CheckConverged(namespace string) error {
	_, err := c.checkConverged(namespace)
	return err
}

// WaitConverged waits until [Checker.CheckConverged], and the workload server itself
// accepts each token that is in use.
func (c *Checker) WaitConverged(namespace string) {
	c.t.Helper()
	c.catchUp()
	harness.WaitUntil(c.t, "every config to be Ready", func() error { return c.Authenticated(namespace) })
}

// Authenticated is [Checker.CheckConverged], but also has the workload server review each token that is in use.
func (c *Checker) Authenticated(namespace string) error {
	tokens, err := c.checkConverged(namespace)
	if err != nil {
		return err
	}
	for _, token := range tokens {
		if !c.env.Workload.Authenticates(c.t, token) {
			return fmt.Errorf("token %s does not authenticate", getTokenID(token))
		}
	}
	return nil
}

func (c *Checker) checkConverged(namespace string) (tokens []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	namespaceStates := c.namespaceStates
	if namespace != AllNamespaces {
		namespaceStates = map[string]*namespaceState{namespace: c.getNamespace(namespace)}
	}
	for _, s := range namespaceStates {
		if !s.ended.IsZero() {
			continue
		}
		j := &evaluator{Checker: c, namespaceState: s, until: time.Now()}
		for config := range s.configs.all() {
			token, unsettled := j.checkFinalState(j.buildNode(config))
			if unsettled != nil {
				err = errors.Join(err, fmt.Errorf("KubeadmConfig %s/%s %w", s.namespace, config.name, unsettled))
			} else if token != "" {
				tokens = append(tokens, token)
			}
		}
		err = errors.Join(err, j.checkLocksReleased())
	}
	return tokens, err
}

// checkFinalState returns the token that must authenticate, if any, or an error that describes the mismatch.
func (j *evaluator) checkFinalState(n *node) (string, error) {
	state, home := n.config.last(), j.clusters.current(n.config.last().cluster)
	if err := j.checkTokensRemoved(n); err != nil || !n.getAbandonedAt().Equal(never.seen) || home == nil || home.last().paused || state.paused {
		return "", err
	}
	data := j.secrets.current(n.config.name)
	switch {
	case data != nil && data.last().foreign:
		return "", state.checkReadyReason("ForeignSecret")
	case data != nil && j.awaitsRevocation(n, data):
		return "", state.unexpected("has a token left from before `rotate --revoke`")
	case data != nil:
		return j.checkFinalStateWithData(n, data.last())
	case n.getJoinedAt() != never:
		return "", state.checkReadyReason("")
	case state.hasData && !n.isPool():
		return "", j.checkDataLost(n)
	case home.last().initialized:
		return "", state.unexpected("has no data")
	case !n.owner.last().controlPlane:
		return "", state.checkReadyReason("WaitingForControlPlane")
	case !j.hasInitData(state.cluster):
		return "", state.unexpected("has no init data, nor has another")
	default:
		return "", state.checkReadyReason("WaitingForInitLock")
	}
}

func (j *evaluator) checkFinalStateWithData(n *node, data secret) (string, error) {
	state := n.config.last()
	if expected := j.getInputStamps(state); n.isPool() && !maps.Equal(data.stamps, expected) {
		return "", state.unexpected("has data from %v, not %v", data.stamps, expected)
	}
	if n.isPool() && n.owner.last().checksum != data.checksum {
		return "", errors.New("has data that its pool was not told of")
	}
	if n.getJoinedAt() != never && state.scrubs && data.token != "" {
		return "", state.unexpected("was not scrubbed")
	}
	if data.token == "" || n.getJoinedAt() != never {
		return "", state.checkReadyReason("")
	}

	id, lifecycles := getTokenID(data.token), j.getTokenLifecycles(data.token)
	if j.revoked.Has(id) && !n.isPool() && state.blockedBy == "TokenRevoked" {
		return "", nil
	}
	if len(lifecycles) > 0 && !isExpiredAt(lifecycles[len(lifecycles)-1], j.until) {
		if lifecycles[len(lifecycles)-1].exists() {
			return data.token, state.checkReadyReason("")
		}
		if j.revoked.Has(id) {
			return "", nil // Renewal has until its expiry to notice.
		}
	}
	return "", state.unexpected("has token %s, which is not valid", id)
}

// awaitsRevocation looks for a valid token that the Secret named before the latest request to revoke.
func (j *evaluator) awaitsRevocation(n *node, data *lifecycle[secret]) bool {
	request := n.config.last().revocation
	asked := n.config.first(func(c config) bool { return c.revocation == request })
	return request != "" && slices.ContainsFunc(data.versions, func(v version[secret]) bool {
		// One that a late create has brought back is a matter for checkTokensRemoved.
		lifecycles := j.getTokenLifecycles(v.state.token)
		return v.before(asked) && len(lifecycles) == 1 && lifecycles[0].exists() && !isExpiredAt(lifecycles[0], j.until)
	})
}

// checkDataLost returns nil if a Machine's deleted Secret cannot be made again, and its config says so.
func (j *evaluator) checkDataLost(n *node) error {
	state := n.config.last()
	if len(n.data) == 0 {
		return state.unexpected("never had data")
	}
	data := n.data[len(n.data)-1].state
	switch {
	case j.revoked.Has(getTokenID(data.token)) && state.blockedBy == "TokenRevoked":
		return nil
	case j.keyChanged || !maps.Equal(data.stamps, j.getInputStamps(state)) || data.token != "" && j.mayHaveExpired(n, data.token):
		return state.checkReadyReason("DataSecretLost")
	default:
		return state.unexpected("has not got its Secret back")
	}
}

// mayHaveExpired reports whether a token has been gone, and its first expiry has passed.
func (j *evaluator) mayHaveExpired(n *node, token string) bool {
	lifecycles := j.getTokenLifecycles(token)
	return len(lifecycles) > 0 && !lifecycles[0].exists() && j.until.After(n.config.start().seen.Add(j.TTL-2*rounding))
}

// checkTokensRemoved looks for a valid token that a deleted Machine or a revocation has left behind.
func (j *evaluator) checkTokensRemoved(n *node) error {
	for _, u := range n.getTokenUsages() {
		l := j.tokens.current(getTokenID(u.token))
		if l == nil || isExpiredAt(l, j.until) {
			continue
		}
		if slices.Contains(j.listRecreations(n, u), l) && !j.isExcused(n, l.start().seen, j.until) {
			return fmt.Errorf("has token %s back, which was revoked", l.name)
		}
		deleted := !n.isPool() && n.owner != nil && !n.owner.exists() && n.getJoinedAt() == never && n.getReportedAt().before(n.owner.end)
		if deleted && !j.isExcused(n, n.getAbandonedAt(), j.until) {
			return fmt.Errorf("has token %s left, though its Machine is deleted", l.name)
		}
	}
	return nil
}

func (j *evaluator) checkLocksReleased() error {
	for l := range j.clusters.all() {
		if l.exists() && l.last() == (cluster{initialized: true}) && j.configMaps.current(l.name+"-lock") != nil {
			return fmt.Errorf("the init lock of Cluster %s/%s is left over", j.namespace, l.name)
		}
	}
	return nil
}

func (j *evaluator) hasInitData(cluster string) bool {
	for config := range j.configs.all() {
		if n := j.buildNode(config); config.last().cluster == cluster && n.owner.exists() && len(n.data) > 0 && n.data[0].state.init {
			return true
		}
	}
	return false
}

// getInputStamps returns the stamps that data would have if it were rendered now.
func (j *evaluator) getInputStamps(c config) stamps {
	inputs := maps.Clone(c.stamps)
	for _, name := range c.sources {
		if source := j.secrets.current(name); source != nil {
			maps.Copy(inputs, source.last().stamps)
		}
	}
	return inputs
}

// checkReadyReason returns nil if the config is blocked for the reason, or is Ready if that is empty.
func (c config) checkReadyReason(reason string) error {
	switch {
	case c.blockedBy == reason && c.ready == (reason == ""):
		return nil
	case reason == "":
		return c.unexpected("is not Ready")
	default:
		return c.unexpected("does not report %s", reason)
	}
}

func (c config) unexpected(format string, args ...any) error {
	return fmt.Errorf("%s (Ready: %t, Blocked: %q %s)", fmt.Sprintf(format, args...), c.ready, c.blockedBy, c.message)
}
