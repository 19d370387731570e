package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	latencySamples = 21
	// probePause keeps one probe from running into the tail of the last.
	probePause = 100 * time.Millisecond
)

func median(samples []float64) float64 {
	if len(samples) == 0 {
		return missing
	}
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// warmUp starts the contender and has it serve one Machine, so that it has its connections.
func (t *trial) warmUp() (*observer, *harness.Cluster) {
	observer, cluster := t.observe(), t.clusters(1)[0]
	t.start()
	observer.timeNew(cluster, harness.Worker)
	t.settle()
	return observer, cluster
}

// medianLatency times new Machines, one after the other.
func (o *observer) medianLatency(cluster *harness.Cluster) float64 {
	samples := make([]float64, o.t.bench.size(latencySamples))
	for i := range samples {
		time.Sleep(probePause)
		samples[i] = o.timeNew(cluster, harness.Worker)
	}
	return median(samples)
}

func (b *bench) latency() []line {
	run := func(t *trial) float64 {
		observer, cluster := t.warmUp()
		return observer.medianLatency(cluster)
	}
	theirs, ours := b.measure(upstream, timed, run), b.measure(bootstream, timed, run)
	return []line{row("One new config, creation to Ready, median", " ms").upstream(theirs).ours(ours).atLeast(50, "× faster", theirs/ours)}
}

// wake initializes the control plane as soon as all workers say that they wait
// and the provider is idle. Upstream then has most of its 30 s period to go.
func (b *bench) wake() []line {
	n := b.size(100)
	run := func(t *trial) float64 {
		observer, cluster := t.observe(), t.Cluster(harness.ClusterOptions{})
		t.populate(n, harness.Worker, typical(), cluster)
		t.start()
		observer.waitReported(n)
		t.settle()
		start := time.Now()
		cluster.Initialize()
		took := observer.waitCount(n).Sub(start)
		t.verify()
		return took.Seconds()
	}
	theirs, ours := b.measure(upstream, timed, run), b.measure(bootstream, timed, run)
	return []line{row(fmt.Sprint(n, " waiting workers, after the control plane is initialized"), " s").
		upstream(theirs).ours(ours).atLeast(20, "× faster", theirs/ours)}
}

func (b *bench) requests() []line {
	count := func(c implementation) (machine, pool float64) {
		machine, pool = missing, missing
		b.try(c, counted, func(t *trial) {
			observer, cluster := t.warmUp()
			observer.timeNew(cluster, harness.Pool)
			t.settle()
			machine, pool = t.requestsPerNode(observer, cluster, harness.Worker), t.requestsPerNode(observer, cluster, harness.Pool)
		})
		return machine, pool
	}
	theirMachine, theirPool := count(upstream)
	ourMachine, ourPool := count(bootstream)
	return []line{
		row("Requests per new Machine", "").upstream(theirMachine).ours(ourMachine).atMost(3, " requests", ourMachine),
		row("Requests per new pool", "").upstream(theirPool).ours(ourPool).atMost(4, " requests", ourPool),
	}
}

func (t *trial) requestsPerNode(observer *observer, cluster *harness.Cluster, role harness.Role) float64 {
	n, before := t.bench.size(20), observer.count()
	t.takeRequests()
	t.populate(n, role, typical(), cluster)
	observer.waitCount(before + n)
	t.settle()
	t.settle() // A few requests hardly show as CPU, so leave time for late ones.
	requests := t.takeRequests()
	t.Logf("  %s, %d × %s: %v", t.implementation, n, role, requests.Counts())
	return float64(len(requests)) / float64(n)
}

// takeRequests returns the contender's requests to both servers since the last call.
func (t *trial) takeRequests() harness.Requests {
	return append(t.ManagementUser.Requests(t), t.WorkloadUser.Requests(t)...)
}
