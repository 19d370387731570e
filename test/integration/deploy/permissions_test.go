package deploy_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func testAccounts(t *testing.T, env *harness.Env) {
	renderer := env.Management.ServiceAccount(t, systemNamespace, "bootstream-renderer").Client(t)
	if err := renderer.Create(t.Context(), &corev1.Secret{Namespace: "default", Name: "data"}); !apierrors.IsForbidden(err) {
		t.Errorf("the renderer's creating a Secret gave %v, expected Forbidden", err)
	}

	for request, expected := range map[string]bool{
		"watcher watch kamajicontrolplanes.controlplane.cluster.x-k8s.io":         true,
		"watcher watch awsmanagedcontrolplanes.controlplane.cluster.x-k8s.io":     true,
		"watcher watch azuremanagedcontrolplanes.infrastructure.cluster.x-k8s.io": true,
		"watcher watch customresourcedefinitions.apiextensions.k8s.io":            true,
		"watcher get namespaces":                                             true,
		"watcher create secrets":                                             false,
		"watcher patch kubeadmconfigs.bootstrap.cluster.x-k8s.io":            false,
		"watcher update leases.coordination.k8s.io":                          false,
		"renderer list secrets":                                              false,
		"renderer patch kubeadmconfigs.bootstrap.cluster.x-k8s.io":           false,
		"secret-writer create events":                                        true,
		"secret-writer list secrets":                                         false,
		"secret-writer delete secrets":                                       true,
		"secret-writer patch machines.cluster.x-k8s.io":                      false,
		"secret-writer patch customresourcedefinitions.apiextensions.k8s.io": false,
		"webhook get secrets":                                                false,
	} {
		words := strings.Fields(request)
		resource, group, _ := strings.Cut(words[2], ".")
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "system:serviceaccount:" + systemNamespace + ":bootstream-" + words[0],
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: "default", Verb: words[1], Group: group, Resource: resource},
		}}
		harness.Must(t, env.Management.Client.Create(t.Context(), review))
		if review.Status.Allowed != expected {
			t.Errorf("%s: allowed is %t", request, review.Status.Allowed)
		}
	}
}

func (p *pod) natsURL() string {
	return "tls://" + strings.Replace(p.address("client"), "127.0.0.1", "localhost", 1)
}

func (p *pod) connect(config *tls.Config) (*nats.Conn, error) {
	return nats.Connect(p.natsURL(), nats.Secure(config), nats.NoReconnect(), nats.Timeout(harness.DefaultTimeout),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
}

func testSubjects(t *testing.T, i *installation) {
	for request, expected := range map[string]bool{
		"renderer subscribe _INBOX_renderer.test":                                      true,
		"renderer publish bootstream.log.observed.change.test":                         false,
		"renderer publish $JS.API.CONSUMER.MSG.NEXT.BOOTSTREAM_WORK.secret-writer":     false,
		"renderer publish $JS.ACK.BOOTSTREAM_WORK.secret-writer.1.1.1.1.0":             false,
		"renderer publish $JS.API.STREAM.DELETE.BOOTSTREAM_LOG":                        false,
		"renderer subscribe _INBOX_secret-writer.>":                                    false,
		"secret-writer publish $JS.ACK._.hash.BOOTSTREAM_WORK.secret-writer.1.1.1.1.0": true,
		"secret-writer publish bootstream.work.rendered.change.test":                   false,
		"secret-writer publish bootstream.direct.write.change.test":                    false,
		"secret-writer publish _INBOX_renderer.test":                                   false,
		"renderer subscribe bootstream.direct.write.>":                                 false,
		"watcher publish bootstream.direct.write.change.test":                          false,
		"secret-writer subscribe bootstream.log.>":                                     false,
		"watcher publish bootstream.work.rendered.change.test":                         false,
		"watcher subscribe bootstream.work.>":                                          false,
	} {
		words := strings.Fields(request)
		conn, err := i.nats[0].connect(i.credential(t, "bootstream-"+words[0]+"-nats").clientConfig())
		harness.Must(t, err)
		if words[1] == "publish" {
			err = conn.Publish(words[2], nil)
		} else {
			_, err = conn.SubscribeSync(words[2])
		}
		// The server refuses before it answers the ping.
		harness.Must(t, errors.Join(err, conn.FlushTimeout(harness.DefaultTimeout)))
		if allowed := !errors.Is(conn.LastError(), nats.ErrPermissionViolation); allowed != expected {
			t.Errorf("%s: allowed is %t", request, allowed)
		}
		conn.Close()
	}
}

func testNATSListeners(t *testing.T, i *installation) {
	node, renderer := i.nats[0], i.credential(t, "bootstream-renderer-nats")
	routes := i.credential(t, "bootstream-nats-routes")
	for who, presented := range map[string]*credential{
		"no certificate":               {},
		"a certificate that it signed": sign(t, certificateSpec{CommonName: "bootstream-renderer"}, nil),
		"the certificate of a route":   routes,
	} {
		if conn, err := node.connect(renderer.as(presented)); err == nil {
			conn.Close()
			t.Errorf("a client with %s was let in", who)
		}
	}

	harness.Must(t, connectAsRoute(t, node, routes.clientConfig()))
	if connectAsRoute(t, node, routes.as(renderer)) == nil {
		t.Error("the renderer's certificate opens the port of the other nodes")
	}
}

// connectAsRoute returns nil if the node introduces itself on its cluster port.
func connectAsRoute(t *testing.T, node *pod, config *tls.Config) error {
	dialer := tls.Dialer{Config: config}
	conn, err := dialer.DialContext(t.Context(), "tcp", node.address("cluster"))
	if err != nil {
		return err
	}
	defer conn.Close()
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.DefaultTimeout)))
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err == nil && !strings.HasPrefix(line, "INFO") {
		err = errors.New(line)
	}
	return err
}
