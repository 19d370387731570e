package main

import (
	"context"
	"maps"
	"math"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// missing is the figure of a contender that did not run. It carries through every ratio.
var missing = math.NaN()

// trial is one contender's turn, on servers of its own.
type trial struct {
	harness.T
	*harness.Sandbox
	bench          *bench
	implementation implementation
	providers      []*harness.Process
	// nodes are those that populate made.
	nodes []*harness.Node
}

// Counting requests costs the servers CPU, so no timed trial does it.
var (
	timed   = harness.EnvOptions{NoAudit: true}
	counted = harness.EnvOptions{}
)

// try runs a trial, unless the contender was left out.
func (b *bench) try(c implementation, options harness.EnvOptions, run func(*trial)) {
	if !b.isSelected(c) {
		return
	}
	harness.Within(func(t harness.T) {
		start := time.Now()
		run(&trial{T: t, Sandbox: harness.NewEnv(t, options).Sandbox(t), bench: b, implementation: c})
		t.Logf("  %s: trial over after %v", c, time.Since(start).Round(time.Second))
	})
}

// measure returns the figure that a trial gives.
func (b *bench) measure(c implementation, options harness.EnvOptions, run func(*trial) float64) float64 {
	figure := missing
	b.try(c, options, func(t *trial) { figure = run(t) })
	return figure
}

// inParallel keeps enough requests in flight to occupy the API servers.
func inParallel(n int, work func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), 25, n, work)
}

func (t *trial) clusters(n int) []*harness.Cluster {
	clusters := make([]*harness.Cluster, n)
	inParallel(n, func(i int) { clusters[i] = t.Cluster(harness.ClusterOptions{Initialized: true}) })
	return clusters
}

// populate spreads n nodes evenly over the clusters.
func (t *trial) populate(n int, role harness.Role, options harness.NodeOptions, clusters ...*harness.Cluster) {
	t.nodes = make([]*harness.Node, n)
	inParallel(n, func(i int) { t.nodes[i] = clusters[i%len(clusters)].Node(role, options) })
}

// verify checks, off the clock, that being Ready meant a data Secret and a token for each node.
func (t *trial) verify() {
	data, tokens := t.secretNames(t.Management, t.Namespace), t.secretNames(t.Workload, metav1.NamespaceSystem)
	for _, node := range t.nodes {
		if !data[node.Config.Name] {
			t.Fatalf("%s left %s without a data Secret", t.implementation, node.Config.Name)
		}
	}
	maps.DeleteFunc(tokens, func(name string, _ bool) bool { return !strings.HasPrefix(name, "bootstrap-token-") })
	if len(tokens) < len(t.nodes) {
		t.Fatalf("%s made %d tokens for %d nodes", t.implementation, len(tokens), len(t.nodes))
	}
}

func (t *trial) secretNames(server *harness.APIServer, namespace string) map[string]bool {
	list := &metav1.PartialObjectMetadataList{APIVersion: "v1", Kind: "SecretList"}
	harness.Must(t, server.Client.List(context.Background(), list, client.InNamespace(namespace)))
	names := map[string]bool{}
	for _, secret := range list.Items {
		names[secret.Name] = true
	}
	return names
}

// typical returns options for a config like those of the infrastructure providers' templates.
func typical() harness.NodeOptions {
	return harness.NodeOptions{Spec: bootstrapv1.KubeadmConfigSpec{
		JoinConfiguration: bootstrapv1.JoinConfiguration{NodeRegistration: bootstrapv1.NodeRegistrationOptions{
			Name:             "{{ ds.meta_data.local_hostname }}",
			KubeletExtraArgs: []bootstrapv1.Arg{{Name: "cloud-provider", Value: new("external")}},
		}},
		Files: []bootstrapv1.File{{
			Path: "/etc/sysctl.d/90-kubernetes.conf", Owner: "root:root", Permissions: "0644",
			Content: "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n",
		}},
		PreKubeadmCommands: []string{"sysctl --system"},
	}}
}
