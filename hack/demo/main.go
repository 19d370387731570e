// Command demo takes an example cluster through bootstream on local API
// servers, and shows each step. `make demo` runs it.
package main

import (
	"errors"
	"fmt"
	"time"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func main() { harness.Run(demo) }

func demo(t harness.T) {
	step("Starting two API servers, for the management cluster and the new one, and `bootstream run`")
	s := harness.NewEnv(t, harness.EnvOptions{NoAudit: true}).Sandbox(t)
	stateDir := t.TempDir()
	bootstream := s.StartBootstream("--state-dir=" + stateDir)
	screen := newScreen(t, s)

	step("Creating the Cluster, three control plane Machines, two workers and a MachinePool")
	cluster := s.Cluster(harness.ClusterOptions{Name: "demo", NoInfrastructure: true, NoCertificates: true})
	nodes := createNodes(cluster)
	screen.showNext(len(nodes))

	step("The infrastructure is ready: one Machine gets `kubeadm init`, and the others wait for it")
	cluster.ProvisionInfrastructure()
	screen.showNext(len(nodes))

	step("The control plane is up: the others get `kubeadm join`")
	cluster.Initialize()
	screen.showUntilReady(len(nodes))

	pool := nodes[len(nodes)-1]
	data := pool.WaitReady().Data["value"]
	if !s.Workload.Authenticates(t, harness.TokenIn(data)) {
		t.Fatalf("the new cluster does not accept the pool's token")
	}
	step("The new cluster accepts the pool's token. This is the pool's payload, with its secrets masked")
	masked, err := payload.Scrub(data, &pool.Config.Spec, annotation.Options{})
	harness.Must(t, err)
	fmt.Printf("\n%s", masked)

	step("The control plane's nodes and one worker join, and the pool's config is edited")
	for _, node := range nodes[:4] {
		node.Join()
	}
	editPool(t, s, pool)

	terminal := s.As(t, s.ManagementUser)
	step("$ bootstream status")
	fmt.Printf("\n%s", terminal.Output("status"))
	step("$ bootstream history pool")
	fmt.Printf("\n%s", terminal.Output("history", "pool", "--state-dir="+stateDir))

	step("Cleaning up")
	bootstream.Stop()
}

var started = time.Now()

func step(text string) { fmt.Printf("\n[%4.1fs] %s\n", time.Since(started).Seconds(), text) }

func editPool(t harness.T, s *harness.Sandbox, pool *harness.Node) {
	const command = "modprobe br_netfilter"
	s.Update(pool.Config, func() { pool.Config.Spec.PreKubeadmCommands = append(pool.Config.Spec.PreKubeadmCommands, command) })
	harness.WaitUntil(t, "the pool to follow its config", func() error {
		if config := pool.Refresh(); config.Status.ObservedGeneration != config.Generation {
			return errors.New("the edit has not been served")
		}
		return nil
	})
}

func createNodes(cluster *harness.Cluster) []*harness.Node {
	registration := bootstrapv1.NodeRegistrationOptions{Name: "{{ ds.meta_data.local_hostname }}"}
	spec := bootstrapv1.KubeadmConfigSpec{
		InitConfiguration:  bootstrapv1.InitConfiguration{NodeRegistration: registration},
		JoinConfiguration:  bootstrapv1.JoinConfiguration{NodeRegistration: registration},
		Users:              []bootstrapv1.User{{Name: "ops", Sudo: "ALL=(ALL) NOPASSWD: ALL"}},
		Files:              []bootstrapv1.File{{Path: "/etc/sysctl.d/90-kubernetes.conf", Content: "net.ipv4.ip_forward = 1\n"}},
		PreKubeadmCommands: []string{"sysctl --system"},
	}
	named := func(name string) harness.NodeOptions { return harness.NodeOptions{Name: name, Spec: spec} }
	return []*harness.Node{
		cluster.ControlPlane(named("control-plane-a")),
		cluster.ControlPlane(named("control-plane-b")),
		cluster.ControlPlane(named("control-plane-c")),
		cluster.Worker(named("worker-a")),
		cluster.Worker(named("worker-b")),
		cluster.Pool(named("pool")),
	}
}
