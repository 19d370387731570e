package containers

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	mobynetwork "github.com/moby/moby/api/types/network"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// The services are at the gateway's address, with the API servers and the test.
var (
	subnet  = netip.MustParsePrefix("10.222.0.0/24")
	gateway = subnet.Addr().Next()
)

// broker is the NATS cluster.
type broker struct {
	t     *testing.T
	nodes []*natsNode
	// spec is the StatefulSet's container.
	spec corev1.Container
	// renew issues the nodes' certificate, and returns its directory.
	renew func() string
}

type natsNode struct {
	*pod
	host    string
	address netip.Addr
	// disk is a small tmpfs.
	disk string
	full bool
	// probedAt and failures are the liveness probe's.
	probedAt time.Time
	failures int32
	// restartsSuspended is true during a fault that a restart would end.
	restartsSuspended bool
}

func startBroker(t *testing.T, ca *certificateAuthority) *broker {
	t.Helper()
	manifests := filepath.Join(harness.Root(t), "deploy", "k8s", "base", "nats")
	b := &broker{t: t, spec: getContainerName(t, manifests+"/statefulset.yaml")}
	var hosts []string
	for i, address := 0, gateway.Next(); i < 3; i, address = i+1, address.Next() {
		n := &natsNode{host: fmt.Sprintf("bootstream-nats-%d.bootstream-nats", i), address: address, disk: fmt.Sprint(stateDir, "/disk-", i)}
		harness.Must(t, os.MkdirAll(n.disk, 0o755))
		harness.Must(t, syscall.Mount("tmpfs", n.disk, "tmpfs", 0, "size=64m,uid=65532"))
		b.nodes, hosts = append(b.nodes, n), append(hosts, n.host)
	}
	for _, name := range []string{"nats.conf", "users.conf", "reload.sh", "alive.sh", "room.sh"} {
		content, err := os.ReadFile(filepath.Join(manifests, name))
		harness.Must(t, err)
		writeFile(t, filepath.Join(stateDir, "nats", name), content)
	}
	bridge, err := network.New(t.Context(), network.WithIPAM(&mobynetwork.IPAM{Config: []mobynetwork.IPAMConfig{{Subnet: subnet, Gateway: gateway}}}))
	harness.Must(t, err)
	b.renew = func() string { return ca.issue("bootstream-nats-server", hosts...) }
	mounts := []string{
		stateDir + "/nats:/etc/nats/config:ro",
		b.renew() + ":/etc/nats/tls:ro",
		newCertificateAuthority(t).issue("bootstream-nats-routes", hosts...) + ":/etc/nats/routes:ro",
	}
	for _, n := range b.nodes {
		b.startNode(n, bridge, mounts)
	}
	return b
}

func (b *broker) startNode(n *natsNode, bridge *testcontainers.DockerNetwork, mounts []string) {
	name, _, _ := strings.Cut(n.host, ".")
	n.pod = newContainer(b.t, name, natsImage,
		testcontainers.WithCmd(b.spec.Command...),
		testcontainers.WithEnv(map[string]string{"POD_NAME": name}),
		network.WithNetwork(nil, bridge),
		testcontainers.WithEndpointSettingsModifier(func(endpoints map[string]*mobynetwork.EndpointSettings) {
			endpoints[bridge.Name].IPAMConfig = &mobynetwork.EndpointIPAMConfig{IPv4Address: n.address}
		}),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.ExtraHosts = b.hostEntries()
			host.Binds = append([]string{n.disk + ":/var/lib/nats"}, mounts...)
		}))
}

func getContainerName(t *testing.T, path string) corev1.Container {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	var set appsv1.StatefulSet
	harness.Must(t, yaml.Unmarshal(content, &set))
	return set.Spec.Template.Spec.Containers[0]
}

func (b *broker) hostEntries() (entries []string) {
	for _, n := range b.nodes {
		entries = append(entries, n.host+":"+n.address.String())
	}
	return entries
}

func (b *broker) url() string {
	var urls []string
	for _, n := range b.nodes {
		urls = append(urls, "tls://"+n.host+":4222")
	}
	return strings.Join(urls, ",")
}

// restartStoppedNodes does what the kubelet would: it restarts a node that has ended, or
// has failed its liveness probe as often as the StatefulSet allows.
func (b *broker) restartStoppedNodes() {
	probe := b.spec.LivenessProbe
	for _, n := range b.nodes {
		if n.restartsSuspended || time.Since(n.probedAt) < time.Duration(probe.PeriodSeconds)*time.Second {
			continue
		}
		if n.probedAt = time.Now(); !n.state().Running {
			// nats-server cannot start on a full disk.
			if !n.full {
				b.t.Logf("    restarting %s, which ended by itself", n.name)
				n.start()
			}
			n.failures = 0
		} else if b.alive(n) {
			n.failures = 0
		} else if n.failures++; n.failures == probe.FailureThreshold {
			b.t.Logf("    restarting %s, which fails its liveness probe", n.name)
			n.kill()
			n.start()
			n.failures = 0
		}
	}
}

func (b *broker) alive(n *natsNode) bool {
	status, _, err := n.container.Exec(b.t.Context(), b.spec.LivenessProbe.Exec.Command)
	if err != nil && !n.state().Running {
		return false
	}
	harness.Must(b.t, err)
	return status == 0
}

// checkHealthy returns nil once every node has caught up, so that the next fault is the only one.
func (b *broker) checkHealthy() (err error) {
	for _, n := range b.nodes {
		_, unhealthy := n.monitor("/healthz")
		err = errors.Join(err, unhealthy)
	}
	return err
}

// getLeaderNode returns the node of the leading watcher, which alone follows outcomes.
func (b *broker) getLeaderNode() (node *natsNode) {
	harness.WaitUntil(b.t, "the leader's connection", func() error {
		for _, node = range b.nodes {
			if page, _ := node.monitor("/connz?subs=1"); strings.Contains(page, "bootstream.log.outcome.") {
				return nil
			}
		}
		return errors.New("no node has it")
	})
	return node
}

func (n *natsNode) monitor(path string) (string, error) {
	return harness.Fetch("http://" + netip.AddrPortFrom(n.address, 8222).String() + path)
}

func readMonitor[Page any](n *natsNode, path string) (page Page) {
	n.t.Helper()
	body, err := n.monitor(path)
	harness.Must(n.t, err)
	harness.Must(n.t, json.Unmarshal([]byte(body), &page))
	return page
}

func (n *natsNode) jetStream() server.JSInfo { return readMonitor[server.JSInfo](n, "/jsz") }

// loadedAt is when the node last read its configuration and certificates.
func (n *natsNode) loadedAt() time.Time { return readMonitor[server.Varz](n, "/varz").ConfigLoadTime }

// partitionFromNetwork drops all that the node sends to the addresses, until heal is called.
func (n *natsNode) partitionFromNetwork(addresses []netip.Addr) (heal func()) {
	route := func(verb string) {
		for _, address := range addresses {
			run(n.t, "nsenter", "--net", "--target", strconv.Itoa(n.pid), "ip", "route", verb, "blackhole", address.String())
		}
	}
	route("add")
	n.restartsSuspended = true
	return func() {
		route("delete")
		n.restartsSuspended = false
	}
}

// stopWithoutRestart kills the node, until start is called.
func (n *natsNode) stopWithoutRestart() (start func()) {
	n.kill()
	n.restartsSuspended = true
	return func() {
		n.start()
		n.restartsSuspended, n.failures = false, 0
	}
}

func (n *natsNode) wipe() {
	n.t.Helper()
	harness.Must(n.t, os.RemoveAll(n.disk+"/jetstream"))
}

// fillDisk leaves the node no space, until free is called.
func (n *natsNode) fillDisk() (free func()) {
	n.t.Helper()
	filler, err := os.Create(n.disk + "/filler")
	harness.Must(n.t, err)
	defer filler.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		n.t.Fatalf("filling the disk of %s: %v", n.name, err)
	}
	n.full = true
	return func() {
		harness.Must(n.t, os.Remove(filler.Name()))
		n.full = false
	}
}
