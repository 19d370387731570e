package main

import (
	"bytes"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// load is a backlog of configs that waits for a provider to start.
type load struct {
	nodes, clusters int
	role            harness.Role
	format          bootstrapv1.Format
	// sourceBytes, if set, is the size of a file that all take from one Secret.
	sourceBytes int
}

const sourceName, sourceKey = "source", "content"

func (b *bench) load(role harness.Role, nodes, clusters int) load {
	return load{role: role, nodes: b.size(nodes), clusters: b.size(clusters)}
}

func (b *bench) standardLoad() load { return b.load(harness.Worker, 1000, 10) }

func (l load) String() string {
	kind := map[harness.Role]string{harness.Worker: "Machines", harness.ControlPlane: "control plane Machines", harness.Pool: "pools"}[l.role]
	if l.clusters == 1 {
		return fmt.Sprintf("%s %s in one cluster", number(l.nodes), kind)
	}
	return fmt.Sprintf("%s %s in %d clusters", number(l.nodes), kind, l.clusters)
}

func (t *trial) create(l load) {
	options := typical()
	options.Spec.Format = l.format
	if l.sourceBytes > 0 {
		const row = "A line of text, as in a bundle of certificates or in a script.\n"
		t.Create(&corev1.Secret{
			Name: sourceName,
			Data: map[string][]byte{sourceKey: bytes.Repeat([]byte(row), l.sourceBytes/len(row))},
		})
		options.Spec.Files = append(options.Spec.Files, bootstrapv1.File{
			Path:        "/etc/source",
			ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: sourceName, Key: sourceKey}},
		})
	}
	t.populate(l.nodes, l.role, options, t.clusters(l.clusters)...)
}

type drainKey struct {
	load
	implementation
}

// drainResult is what it took to work off a load.
type drainResult struct {
	// rate is in configs per second, from the start of the process to the last Ready.
	rate float64
	// These are in milliseconds per config, and include what follows the last Ready.
	providerCPU, serverCPU float64
	// These are peaks in MiB. The last two are known for the three services.
	memory, writerMemory, rendererMemory float64
}

func (b *bench) drain(l load, c implementation) drainResult {
	key := drainKey{l, c}
	if _, known := b.drained[key]; !known {
		b.drained[key] = drainResult{missing, missing, missing, missing, missing, missing}
		b.try(c, timed, func(t *trial) {
			t.create(l)
			b.drained[key] = t.drain(fmt.Sprintf("%d-%s-in-%d%s", l.nodes, l.role, l.clusters, l.format))
		})
	}
	return b.drained[key]
}

// drainTuned returns the result of the fastest tuning.
func (b *bench) drainTuned(l load) drainResult {
	best := b.drain(l, tunings[0])
	for _, c := range tunings[1:] {
		if result := b.drain(l, c); result.rate > best.rate || math.IsNaN(best.rate) {
			best = result
		}
	}
	return best
}

func (t *trial) drain(profileName string) drainResult {
	t.settle()
	args, stopProfile := t.profile(profileName)
	observer, launch, n := t.observe(), t.prepare(args...), float64(len(t.nodes))
	serverCPU, start := t.cpu(t.serverPIDs()), time.Now()
	launch()
	r := drainResult{rate: n / observer.waitCount(len(t.nodes)).Sub(start).Seconds()}
	t.settle()
	r.providerCPU, r.serverCPU = t.cpu(t.providerPIDs())/n, (t.cpu(t.serverPIDs())-serverCPU)/n
	for _, p := range t.providers {
		r.memory += t.peakMemory(p)
	}
	if t.implementation == services {
		r.writerMemory, r.rendererMemory = t.peakMemory(t.providers[0]), t.peakMemory(t.providers[1])
	}
	stopProfile()
	t.verify()
	t.Logf("  %s: %.1f configs/s; per config %.2f ms of its CPU and %.2f ms of the servers'; %.0f MiB",
		t.implementation, r.rate, r.providerCPU, r.serverCPU, r.memory)
	return r
}

func (b *bench) backlog() []line {
	l := b.standardLoad()
	theirs, tuned, least, ours := b.drain(l, upstream), b.drainTuned(l), b.drain(l, floor), b.drain(l, bootstream)
	return []line{
		row(l.String()+", from process start", "/s").upstream(theirs.rate).tuned(tuned.rate).floor(least.rate).ours(ours.rate).
			atLeast(3, "× tuned", ours.rate/tuned.rate).atLeast(5, "× default", ours.rate/theirs.rate).note("× floor", ours.rate/least.rate),
		row("Provider CPU per config", " ms").upstream(theirs.providerCPU).tuned(tuned.providerCPU).ours(ours.providerCPU).
			atMost(1.0/3, "× tuned", ours.providerCPU/tuned.providerCPU),
		row("API server and etcd CPU per config", " ms").upstream(theirs.serverCPU).tuned(tuned.serverCPU).floor(least.serverCPU).ours(ours.serverCPU).
			note("× floor", ours.serverCPU/least.serverCPU),
	}
}

func (b *bench) oneCluster() []line {
	l := load{role: harness.Worker, nodes: b.size(500), clusters: 1}
	theirs, ours := b.drain(l, upstream).rate, b.drain(l, bootstream).rate
	return []line{row(l.String(), "/s").upstream(theirs).ours(ours).atLeast(6, "× default", ours/theirs)}
}

func (b *bench) external() []line {
	l := b.standardLoad()
	tuned, ours := b.drainTuned(l).rate, b.drain(l, services).rate
	return []line{row(l.String()+", three services on a NATS cluster", "/s").tuned(tuned).ours(ours).atLeast(2, "× tuned", ours/tuned)}
}

func (b *bench) payloads() []line {
	controlPlane, ignition, large := b.load(harness.ControlPlane, 300, 100), b.load(harness.Worker, 500, 10), b.load(harness.Worker, 100, 10)
	ignition.format, large.sourceBytes = bootstrapv1.Ignition, 850<<10
	compare := func(l load, what string) line {
		tuned, ours := b.drainTuned(l).rate, b.drain(l, bootstream).rate
		return row(l.String()+what, "/s").tuned(tuned).ours(ours).note("× tuned", ours/tuned)
	}
	return []line{compare(controlPlane, ""), compare(ignition, ", Ignition"), compare(large, ", an 850 KiB file each")}
}
