package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func (b *bench) scaleOut() []line {
	l := b.load(harness.Worker, 500, 10)
	rate := func(replicas int) float64 {
		return b.measure(services, timed, func(t *trial) float64 { return t.drainSlowly(l, replicas) })
	}
	one, four := rate(1), rate(4)
	work := fmt.Sprintf("%s, 50 ms per request, four renderers and writers of concurrency %d", l, b.replicaConcurrency)
	return []line{row(work, "/s").ours(four).atLeast(3, "× one of each", four/one)}
}

// drainSlowly returns the rate from the watcher's start, with the replicas already up.
func (t *trial) drainSlowly(l load, replicas int) float64 {
	for _, user := range []**harness.User{&t.ManagementUser, &t.WorkloadUser} {
		proxy := (*user).Proxy(t)
		proxy.InjectAll(harness.Fault{Delay: 50 * time.Millisecond})
		*user = proxy.User
	}
	t.create(l)
	args := []string{"--nats-url=" + harness.StartNATS(t, 1).URL, fmt.Sprint("--kubeadmconfig-concurrency=", t.bench.replicaConcurrency)}
	for range replicas {
		t.launch("secret-writer", args...)
		t.launch("renderer", args...)
	}
	t.waitReady()
	t.settle()
	observer, start := t.observe(), time.Now()
	t.launch("watcher", args...)
	took := observer.waitCount(l.nodes).Sub(start)
	t.verify()
	return float64(l.nodes) / took.Seconds()
}

// fairness starts bootstream on one cluster's backlog, while a token of another
// cluster is about to expire, and then keeps adding Machines to that other.
func (b *bench) fairness() []line {
	n := b.size(5000)
	probes, tokenDelay := []float64{missing}, missing
	b.try(bootstream, timed, func(t *trial) {
		t.populate(n, harness.Worker, typical(), t.clusters(1)...)
		other, extended := t.measureExpiringToken()
		observer := t.observe()
		t.prepare()()
		begun := observer.waitCount(1)
		for probes = nil; len(probes) == 0 || observer.count()-len(probes) < n; time.Sleep(2 * probePause) {
			probes = append(probes, observer.timeNew(other, harness.Worker))
		}
		tokenDelay = max(0, milliseconds((<-extended).Sub(begun)))
		t.Logf("  %d probes, median %.0f ms", len(probes), median(probes))
	})
	during, slowest := fmt.Sprintf("During a scale-up of %s Machines, ", number(n)), slices.Max(probes)
	return []line{
		row(during+"the slowest new Machine of another cluster", " ms").ours(slowest).atMost(1000, " ms", slowest),
		row(during+"a token about to lapse, from the scale-up's first Ready", " ms").ours(tokenDelay).atMost(1000, " ms", tokenDelay),
	}
}

// measureExpiringToken makes a cluster with a Machine whose token has seconds to live,
// and returns a channel that tells when the token's Secret is next written.
func (t *trial) measureExpiringToken() (*harness.Cluster, <-chan time.Time) {
	options := typical()
	options.Name, options.Labels = "zz-last-in-a-list", map[string]string{clusterv1.WatchLabel: "other"}
	cluster := t.Cluster(harness.ClusterOptions{Initialized: true, Edit: func(c *clusterv1.Cluster) { c.Labels = options.Labels }})
	t.settle()
	t.start("--watch-filter=other", "--bootstrap-token-ttl=30s")
	token := t.Workload.TokenSecret(t, harness.TokenIn(cluster.Worker(options).WaitReady().Data["value"]))
	t.stop()

	ctx, cancel := context.WithCancel(context.Background())
	changes := t.watchSecrets(ctx, t.Workload, client.InNamespace(metav1.NamespaceSystem), client.MatchingFields{"metadata.name": token.Name})
	extended := make(chan time.Time, 1)
	go func() {
		defer cancel()
		changes()
		extended <- time.Now()
	}()
	return cluster, extended
}

func (b *bench) hang() []line {
	n := b.size(1000)
	normal, beside := missing, missing
	b.try(bootstream, timed, func(t *trial) {
		observer, healthy := t.warmUp()
		normal = observer.medianLatency(healthy)

		proxy := t.WorkloadUser.Proxy(t)
		proxy.InjectAll(harness.Fault{Hang: true})
		t.WorkloadUser = proxy.User
		t.populate(n, harness.Worker, typical(), t.clusters(1)...)
		beside = observer.medianLatency(healthy)
	})
	return []line{row("Median latency while "+number(n)+" configs wait on a cluster that hangs", " ms").ours(beside).atMost(2, "× normal", beside/normal)}
}
