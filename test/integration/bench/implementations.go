package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// implementation is something that gives configs their data.
type implementation string

const (
	upstream   implementation = "default"
	tuned10    implementation = "tuned-10"
	tuned25    implementation = "tuned-25"
	tuned100   implementation = "tuned-100"
	floor      implementation = "floor"
	bootstream implementation = "bootstream"
	// services is bootstream as three processes on a three-node NATS cluster.
	services implementation = "bootstream-services"
)

var tunings = []implementation{tuned10, tuned25, tuned100}

// allNamespaces undoes the sandbox's flag: a trial has its servers to itself.
const allNamespaces = "--namespace="

func checkImplementations(names []string) error {
	known := append([]implementation{upstream, "tuned", floor, bootstream}, tunings...)
	for _, name := range names {
		if !slices.Contains(known, implementation(name)) {
			return fmt.Errorf("unknown contender %q: there are %q", name, known)
		}
	}
	return nil
}

func (b *bench) isSelected(c implementation) bool {
	family, _, _ := strings.Cut(string(c), "-")
	return slices.Contains(b.implementations, string(c)) || slices.Contains(b.implementations, family)
}

// prepare does what must precede the clock, and returns what starts the
// contender without waiting for it to be ready.
func (t *trial) prepare(args ...string) (launch func()) {
	switch t.implementation {
	case floor:
		return t.runFloor
	case bootstream:
		return func() { t.launch("run", args...) }
	case services:
		url := "--nats-url=" + harness.StartNATS(t, 3).URL
		return func() {
			for _, service := range []string{"secret-writer", "renderer", "watcher"} {
				t.launch(service, append(args, url)...)
			}
		}
	default:
		args = slices.Concat([]string{allNamespaces, "--feature-gates=KubeadmBootstrapFormatIgnition=true"}, tuning(t.implementation), args)
		return func() { t.providers = append(t.providers, t.LaunchManager("kubeadm-bootstrap-manager", args...)) }
	}
}

// start starts the contender and waits until it is ready.
func (t *trial) start(args ...string) {
	t.prepare(args...)()
	t.waitReady()
}

func (t *trial) waitReady() {
	for _, p := range t.providers {
		p.WaitReady()
	}
}

func (t *trial) launch(service string, args ...string) {
	args = slices.Concat([]string{allNamespaces}, t.bench.bootstreamArgs, args)
	t.providers = append(t.providers, t.Launch(service, args...))
}

// stop ends the contender, so that start can be called again.
func (t *trial) stop() {
	for _, p := range t.providers {
		p.Stop()
	}
	t.providers = nil
}

func tuning(c implementation) []string {
	concurrency, tuned := strings.CutPrefix(string(c), "tuned-")
	if !tuned {
		return nil
	}
	return []string{
		"--kubeadmconfig-concurrency=" + concurrency,
		"--kube-api-qps=100000", "--kube-api-burst=100000",
		"--clustercache-client-qps=100000", "--clustercache-client-burst=100000",
	}
}
