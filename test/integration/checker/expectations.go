package checker

import (
	"slices"
	"time"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

// AllNamespaces stands for every namespace.
const AllNamespaces = ""

// period is a span of time. Its end is zero while it lasts.
type period struct{ start, end time.Time }

func (p period) overlaps(from, to time.Time) bool {
	return !p.start.After(to) && (p.end.IsZero() || !p.end.Before(from))
}

// Outage says that bootstream may fail to work in a namespace, or [AllNamespaces],
// until end is called. That excuses a token that expires or is not cleaned up,
// and nothing else. The checker sees pauses for itself.
func (c *Checker) Outage(namespace string) (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	outage := &period{start: time.Now()}
	if namespace == AllNamespaces {
		c.outages = append(c.outages, outage)
	} else {
		s := c.getNamespace(namespace)
		s.localOutages = append(s.localOutages, outage)
	}
	return func() { c.withLock(func() { outage.end = time.Now() }) }
}

// ExpectRevocation records that the test is about to delete a token, given whole or by its ID.
// The checker sees `bootstream rotate --revoke` for itself.
func (c *Checker) ExpectRevocation(token string) {
	c.withLock(func() { c.revoked.Insert(getTokenID(token)) })
}

// Rotated says that `bootstream rotate` has just exited 0 for a pool's config, which had oldToken when the command started.
func (c *Checker) Rotated(config *bootstrapv1.KubeadmConfig, oldToken string, revoked bool) {
	c.t.Helper()
	c.catchUp()
	c.withLock(func() {
		s := c.getNamespace(config.Namespace)
		s.rotations = append(s.rotations, rotation{config: config.UID, oldToken: oldToken, revoked: revoked, reportedAt: time.Now()})
	})
}

// ExpectSecretDeletion records that the test is about to delete a foreign Secret.
// Data Secrets may be deleted unannounced.
func (c *Checker) ExpectSecretDeletion(namespace, name string) {
	c.withLock(func() { c.getNamespace(namespace).released.Insert(name) })
}

// KeyChanged says that the installation key was replaced, after which a
// Machine's deleted Secret may be reported as lost.
func (c *Checker) KeyChanged() { c.withLock(func() { c.keyChanged = true }) }

// SetTiming is for a namespace whose watcher has flags of its own.
func (c *Checker) SetTiming(namespace string, timing Timing) {
	c.withLock(func() { c.getNamespace(namespace).Timing = timing })
}

// End says that bootstream no longer serves a namespace. What happens there from now on is not evaluated.
func (c *Checker) End(namespace string) {
	c.withLock(func() { c.getNamespace(namespace).ended = time.Now() })
}

func (c *Checker) withLock(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// isExcused reports whether bootstream could not reconcile n at some time between from and to.
func (j *evaluator) isExcused(n *node, from, to time.Time) bool {
	hindrances := n.config.periods(func(c config) bool { return c.paused })
	for _, each := range j.clusters[n.config.last().cluster] {
		hindrances = append(hindrances, each.periods(func(c cluster) bool { return c.paused })...)
	}
	for _, outage := range slices.Concat(j.outages, j.localOutages) {
		hindrances = append(hindrances, *outage)
	}
	return slices.ContainsFunc(hindrances, func(p period) bool { return p.overlaps(from.Add(-j.Grace), to) })
}
