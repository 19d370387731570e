package harness

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// NATS is a JetStream server or cluster with default limits. It runs in this
// process, and clients reach it over loopback like any external one.
type NATS struct {
	// URL lists every node, for --nats-url.
	URL string

	t       T
	options []*server.Options
	nodes   []*server.Server
}

// StartNATS starts one server, or a cluster of several.
func StartNATS(t T, nodes int) *NATS {
	t.Helper()
	n := &NATS{t: t, nodes: make([]*server.Server, nodes)}
	var urls, routes []string
	for i := range nodes {
		options := &server.Options{
			ServerName: fmt.Sprint("nats-", i), Host: "127.0.0.1", Port: FreePort(t),
			JetStream: true, StoreDir: t.TempDir(), NoSigs: true, NoLog: true,
		}
		if nodes > 1 {
			options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: FreePort(t)}
			routes = append(routes, "nats://"+formatLoopbackAddress(options.Cluster.Port))
		}
		urls = append(urls, "nats://"+formatLoopbackAddress(options.Port))
		n.options = append(n.options, options)
	}
	for _, options := range n.options[:len(routes)] {
		options.Routes = server.RoutesFromStr(strings.Join(routes, ","))
	}
	n.URL = strings.Join(urls, ",")
	t.Cleanup(n.Stop)
	n.Start()
	return n
}

// Start starts the nodes that are stopped, with their ports and data, and
// waits until JetStream answers.
func (n *NATS) Start() {
	n.t.Helper()
	for i, options := range n.options {
		if n.nodes[i] == nil {
			node, err := server.NewServer(options.Clone())
			Must(n.t, err)
			node.Start()
			n.nodes[i] = node
		}
	}
	for _, node := range n.nodes {
		if !node.ReadyForConnections(DefaultTimeout) {
			n.t.Fatalf("%s did not start", node.Name())
		}
	}
	WaitUntil(n.t, "JetStream", func() error {
		if len(n.nodes) > 1 && !slices.ContainsFunc(n.nodes, n.leadsAllStreams) {
			return errors.New("no leader knows all nodes")
		}
		return nil
	})
}

func (n *NATS) leadsAllStreams(node *server.Server) bool {
	return node.JetStreamIsLeader() && len(node.JetStreamClusterPeers()) == len(n.nodes)
}

// Stop stops every node.
func (n *NATS) Stop() {
	for i := range n.nodes {
		n.StopNode(i)
	}
}

// StopNode stops one node, counted from 0.
func (n *NATS) StopNode(i int) {
	if node := n.nodes[i]; node != nil {
		node.Shutdown()
		node.WaitForShutdown()
		n.nodes[i] = nil
	}
}

// StopJetStream leaves every node as a full disk would, until it is restarted.
func (n *NATS) StopJetStream() {
	n.t.Helper()
	for _, node := range n.nodes {
		Must(n.t, node.ShutdownJetStream())
	}
}

// StoreDir returns the directory of one node's files.
func (n *NATS) StoreDir(i int) string { return n.options[i].StoreDir }

// Wipe restarts every node without its streams and consumers.
func (n *NATS) Wipe() {
	n.t.Helper()
	n.Stop()
	for _, options := range n.options {
		Must(n.t, os.RemoveAll(options.StoreDir))
	}
	n.Start()
}
