package capi

import (
	"maps"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/util/retry"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// expectReapplyingChangesNothing acts as a controller that builds the whole
// cluster from scratch on every reconcile.
func (c *cluster) expectReapplyingChangesNothing(before *state) {
	c.t.Helper()
	versions, writes := c.versions(), len(c.writes())
	// The managers look at an object once a second at most.
	harness.AssertConsistently(c.t, 3*time.Second, "admitting every pass", func() error {
		time.Sleep(rolloutPoll)
		if err := c.tryApply(); err != nil {
			return err
		}
		return retry.RetryOnConflict(retry.DefaultBackoff, c.overwriteSpecs)
	})
	c.expectReplaced(before)
	if after := c.versions(); !maps.Equal(after, versions) {
		c.t.Errorf("objects went from the versions %v to %v", versions, after)
	}
	if writes := c.writes()[writes:]; len(writes) > 0 {
		c.t.Errorf("bootstream wrote: %v", writes)
	}
}

// overwriteSpecs is the other way to write such a controller: read, set the whole spec, update.
func (c *cluster) overwriteSpecs() error {
	for _, desired := range c.objects() {
		// Controllers write into the other kinds' specs. And with upstream too, the
		// API server counts every such update in v1beta1 as a change.
		if !strings.HasPrefix(desired.GetKind(), "Kubeadm") || desired.GroupVersionKind().Version == "v1beta1" {
			continue
		}
		live := desired.DeepCopy()
		if err := c.get(live.GetName(), live); err != nil {
			return err
		}
		live.Object["spec"] = desired.Object["spec"]
		if err := c.sandbox.Client.Update(c.t.Context(), live); err != nil {
			return err
		}
	}
	return nil
}

// versions returns the resourceVersion of each config and template in the
// manifest, and the generation of the rest, whose status is other managers'.
func (c *cluster) versions() map[string]string {
	c.t.Helper()
	versions := map[string]string{}
	for _, object := range c.objects() {
		harness.Must(c.t, c.get(object.GetName(), object))
		version := strconv.FormatInt(object.GetGeneration(), 10)
		if strings.HasPrefix(object.GetKind(), "KubeadmConfig") {
			version = object.GetResourceVersion()
		}
		versions[object.GetKind()+"/"+object.GetName()] = version
	}
	return versions
}
