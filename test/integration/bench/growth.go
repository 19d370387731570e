package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func (b *bench) fleetLoad() load { return b.load(harness.Worker, 10000, 200) }

// fleet runs one tuning only: each takes minutes here, and the default three times as long.
func (b *bench) fleet() []line {
	l := b.fleetLoad()
	small, ours, tuned := b.drain(b.standardLoad(), bootstream), b.drain(l, bootstream), b.drain(l, tuned25)
	return []line{
		row("Peak memory at "+l.String(), " MiB").tuned(tuned.memory).ours(ours.memory).atMost(2.0/3, "× tuned", ours.memory/tuned.memory),
		row("Time per config, "+l.String(), " ms").tuned(1000/tuned.rate).ours(1000/ours.rate).
			atMost(1.3, "× that at "+number(b.standardLoad().nodes), small.rate/ours.rate),
	}
}

func (b *bench) pools() []line {
	few, many := b.load(harness.Pool, 1000, 10), b.load(harness.Pool, 2000, 200)
	small, ours, tuned := b.drain(few, bootstream), b.drain(many, bootstream), b.drain(many, tuned25)
	return []line{row("Time per config, "+many.String(), " ms").tuned(1000/tuned.rate).ours(1000/ours.rate).
		atMost(1.3, "× that at "+number(few.nodes), small.rate/ours.rate)}
}

func (b *bench) replicaMemory() []line {
	l, against := b.fleetLoad(), "× that at "+number(b.standardLoad().nodes)
	small, large := b.drain(b.standardLoad(), services), b.drain(l, services)
	return []line{
		row("A renderer's peak memory at "+l.String(), " MiB").ours(large.rendererMemory).note(against, large.rendererMemory/small.rendererMemory),
		row("A writer's peak memory at "+l.String(), " MiB").ours(large.writerMemory).note(against, large.writerMemory/small.writerMemory),
	}
}

func (b *bench) unrelatedSecrets() []line {
	n := b.size(10000)
	added := func(t *trial) float64 {
		peak := func() float64 {
			t.warmUp()
			defer t.stop()
			return t.peakMemory(t.providers[0])
		}
		without := peak()
		inParallel(n, func(i int) {
			data := make([]byte, 10<<10)
			_, _ = rand.Read(data) // It never fails.
			t.Create(&corev1.Secret{Name: fmt.Sprint("unrelated-", i), Data: map[string][]byte{"data": data}})
		})
		return peak() - without
	}
	theirs, ours := b.measure(upstream, timed, added), b.measure(bootstream, timed, added)
	return []line{row("Peak memory added by "+number(n)+" unrelated 10 KiB Secrets", " MiB").upstream(theirs).ours(ours).atMost(10, " MiB", ours)}
}

func (b *bench) restart() []line {
	l := b.fleetLoad()
	var queries []line
	writes := b.measure(bootstream, counted, func(t *trial) float64 {
		t.create(l)
		observer, stateDir := t.observe(), t.TempDir()
		t.start("--state-dir=" + stateDir)
		observer.waitCount(l.nodes)
		inParallel(l.nodes, func(i int) {
			t.nodes[i].SetDataSecretName(t.nodes[i].Config.Name)
			t.nodes[i].Join()
		})
		t.settle()
		t.providers[0].Stop()
		t.takeRequests()
		t.providers[0].Restart().WaitReady()
		t.settle()
		t.settle() // A few requests hardly show as CPU, so leave time for late ones.
		requests := t.takeRequests()
		t.Logf("  after the restart: %v", requests.Counts())
		queries = t.timeQueries(stateDir)
		return float64(len(requests.Writes()))
	})
	return append([]line{row("Writes after a restart over "+number(l.nodes)+" finished configs", "").ours(writes).atMost(0, " writes", writes)}, queries...)
}

// fanOut has no figure for upstream, whose pools ignore such an edit.
func (b *bench) fanOut() []line {
	l := b.load(harness.Pool, 2000, 200)
	l.sourceBytes = 1 << 10
	backlog, edit := missing, missing
	b.try(bootstream, timed, func(t *trial) {
		t.create(l)
		backlog = t.drain("fan-out").rate
		edit = float64(l.nodes) / t.timeEdit().Seconds()
	})
	return []line{row("One edit to a Secret read by "+l.String(), "/s").ours(edit).atLeast(1, "× their backlog rate", edit/backlog)}
}

// timeEdit edits the source, and returns how long it takes until every node's data has the new text.
func (t *trial) timeEdit() time.Duration {
	marker := []byte("edited-marker")
	source := &corev1.Secret{}
	t.Get(sourceName, source)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	changes := t.watchSecrets(ctx, t.Management, client.InNamespace(t.Namespace))

	start := time.Now()
	t.Update(source, func() { source.Data[sourceKey] = append(source.Data[sourceKey], marker...) })
	for reached := map[string]bool{}; len(reached) < len(t.nodes); {
		if secret := changes(); bytes.Contains(secret.Data["value"], marker) {
			reached[secret.Name] = true
		}
	}
	return time.Since(start)
}

// watchSecrets returns a function that waits for the next change to a Secret, from now on.
func (t *trial) watchSecrets(ctx context.Context, server *harness.APIServer, options ...client.ListOption) func() *corev1.Secret {
	now := &corev1.SecretList{}
	harness.Must(t, server.Client.List(ctx, now, append(options, client.Limit(1))...))
	// The server ends a watch that falls behind; this one then goes on from where it was.
	changes, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return server.Client.Watch(ctx, &corev1.SecretList{}, append(options, &client.ListOptions{Raw: &from})...)
		},
	})
	harness.Must(t, err)
	return func() *corev1.Secret {
		select {
		case event := <-changes.ResultChan():
			if secret, ok := event.Object.(*corev1.Secret); ok {
				return secret
			}
			t.Fatalf("the watch of Secrets ended: %v", event.Object)
		case <-time.After(stall):
			t.Fatalf("%s changed no Secret for %v", t.implementation, stall)
		}
		return nil
	}
}
