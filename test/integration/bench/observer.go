package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// stall is how long a wait may go on with nothing happening.
const stall = 3 * time.Minute

// observer notes when each config first reports anything, and when it is first
// Ready. It shares the cores with the contender, so it is one watch, of which
// it decodes only a few fields.
type observer struct {
	t       *trial
	changed chan struct{}

	mu       sync.Mutex
	reported map[string]bool
	ready    map[string]time.Time
	last     time.Time
}

type configEvent struct {
	Type   string
	Object struct {
		Metadata struct{ Name, ResourceVersion string }
		Status   struct {
			Initialization struct{ DataSecretCreated bool }
			Conditions     []condition
		}
	}
}

type condition struct{ Type, Status string }

// observe follows the changes from now on.
func (t *trial) observe() *observer {
	o := &observer{t: t, changed: make(chan struct{}, 1), reported: map[string]bool{}, ready: map[string]time.Time{}}
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	now := &bootstrapv1.KubeadmConfigList{}
	harness.Must(t, t.Client.List(ctx, now, client.Limit(1)))
	clientset, err := kubernetes.NewForConfig(t.Management.Admin.Config)
	harness.Must(t, err)
	go func() {
		// The server ends a watch that falls behind; it then goes on from where it was.
		var err error
		for version := now.ResourceVersion; err == nil; {
			version, err = o.follow(ctx, clientset.RESTClient(), version)
		}
		if ctx.Err() == nil {
			t.Fatalf("watching KubeadmConfigs: %v", err)
		}
	}()
	return o
}

func (o *observer) follow(ctx context.Context, api rest.Interface, version string) (string, error) {
	stream, err := api.Get().AbsPath("apis", bootstrapv1.GroupVersion.String(), "kubeadmconfigs").
		Param("watch", "true").Param("resourceVersion", version).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); events.More(); {
		var event configEvent
		if err := events.Decode(&event); err != nil {
			return "", fmt.Errorf("decoding an event of type %q: %w", event.Type, err)
		}
		version = event.Object.Metadata.ResourceVersion
		o.note(event)
	}
	return version, nil
}

func (o *observer) note(event configEvent) {
	name, status := event.Object.Metadata.Name, event.Object.Status
	o.mu.Lock()
	defer o.mu.Unlock()
	if slices.ContainsFunc(status.Conditions, func(c condition) bool { return c.Type == bootstrapv1.KubeadmConfigReadyCondition }) {
		o.reported[name] = true
	}
	isReady := status.Initialization.DataSecretCreated &&
		slices.Contains(status.Conditions, condition{bootstrapv1.KubeadmConfigReadyCondition, string(metav1.ConditionTrue)})
	if isReady && o.ready[name].IsZero() {
		o.last = time.Now()
		o.ready[name] = o.last
	}
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// until returns what read returns, as soon as it says that the wait is over.
func (o *observer) until(what string, read func() (time.Time, bool)) time.Time {
	for deadline := time.Now().Add(stall); time.Now().Before(deadline); {
		o.mu.Lock()
		at, over := read()
		o.mu.Unlock()
		if over {
			return at
		}
		select {
		case <-o.changed:
			deadline = time.Now().Add(stall)
		case <-time.After(time.Second):
			o.t.checkAlive()
		}
	}
	o.t.Fatalf("%s made no progress for %v towards %s", o.t.implementation, stall, what)
	return time.Time{}
}

// waitCount waits until at least n configs are Ready, and returns when the latest became so.
func (o *observer) waitCount(n int) time.Time {
	return o.until(fmt.Sprint(n, " Ready configs"), func() (time.Time, bool) { return o.last, len(o.ready) >= n })
}

// waitReported waits until n configs have a Ready condition of any status.
func (o *observer) waitReported(n int) {
	o.until(fmt.Sprint(n, " configs with conditions"), func() (time.Time, bool) { return time.Time{}, len(o.reported) >= n })
}

func (o *observer) count() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.ready)
}

// timeNew creates a node, and returns the milliseconds from the request that
// creates its config until that is seen to be Ready.
func (o *observer) timeNew(cluster *harness.Cluster, role harness.Role) float64 {
	config := cluster.Owner(role, typical()).Config
	start := time.Now()
	o.t.Create(config)
	ready := o.until(config.Name, func() (time.Time, bool) {
		at, isReady := o.ready[config.Name]
		return at, isReady
	})
	return milliseconds(ready.Sub(start))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
