package initlock_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/model/initlock"
)

// The two providers exclude each other only if both use this name and format.
func TestTheLockHasUpstreamsNameAndFormat(t *testing.T) {
	if name := initlock.Name("cluster"); name != "cluster-lock" {
		t.Errorf("Name returned %q", name)
	}
	if cluster, ok := initlock.ClusterOf("cluster-lock"); cluster != "cluster" || !ok {
		t.Errorf("ClusterOf returned %q, %t", cluster, ok)
	}
	var lock corev1.ConfigMap
	if holder, ok := initlock.Holder(&lock); ok {
		t.Errorf("an empty ConfigMap has the holder %q", holder)
	}
	initlock.SetHolder(&lock, "machine")
	if holder, ok := initlock.Holder(&lock); holder != "machine" || !ok || lock.Data["lock-information"] != `{"machineName":"machine"}` {
		t.Errorf("Holder returned %q, %t for %v", holder, ok, lock.Data)
	}
}
