package harness_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestUpstreamServesWhatTheBuildersMake(t *testing.T) {
	t.Parallel()
	s := harness.Shared(t).Sandbox(t)
	first := s.Cluster(harness.ClusterOptions{ControlPlaneVersion: harness.KubernetesVersion}).ControlPlane()
	cluster := s.Cluster(harness.ClusterOptions{Initialized: true})
	worker, pool := cluster.Worker(), cluster.Pool()
	upstream := s.StartUpstream()

	seen := harness.CloudInit(t, first.WaitReady().Data["value"], []byte("#cloud-config\na: b: c\n"))
	if key := seen[0].File("/etc/kubernetes/pki/ca.key"); key == nil || key.Mode != 0o600 || key.Owner != "root:root" {
		t.Errorf("the CA key is written as %+v (error %q)", key, seen[0].Error)
	}
	if seen[1].Error == "" {
		t.Error("broken YAML is not reported")
	}

	pool.WaitReady()
	token := harness.TokenIn(worker.WaitReady().Data["value"])
	if actual := s.WorkloadUser.Requests(t).Writes().Counts()["create secrets"]; actual < 2 {
		t.Errorf("counted %d token writes for two nodes", actual)
	}
	for _, node := range []*harness.Node{worker, pool} {
		node.SetDataSecretName(node.Config.Name)
		node.Join()
	}
	upstream.Stop()

	if !s.Workload.Authenticates(t, token) {
		t.Error("a published token does not authenticate")
	}
	harness.Must(t, s.Workload.Client.Delete(t.Context(), s.Workload.TokenSecret(t, token)))
	if s.Workload.Authenticates(t, token) {
		t.Error("a deleted token authenticates")
	}
}

func TestTheTokenCleanerWorksOnARestartedServer(t *testing.T) {
	t.Parallel()
	server := harness.NewEnv(t, harness.EnvOptions{}).Workload
	harness.Must(t, server.Client.Create(t.Context(), &corev1.Secret{
		Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-abcdef",
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{"token-id": "abcdef", "expiration": "2020-01-01T00:00:00Z"},
	}))
	server.Restart(t)
	if server.TokenSecret(t, "abcdef") == nil {
		t.Fatal("the restart lost the Secret")
	}

	server.StartControllerManager(t, "tokencleaner", "garbagecollector")
	harness.WaitUntil(t, "the expired token to go", func() error {
		if server.TokenSecret(t, "abcdef") != nil {
			return errors.New("it is still there")
		}
		return nil
	})
}

func TestAServiceAccountHasOnlyThePermissionsGranted(t *testing.T) {
	t.Parallel()
	s := harness.Shared(t).Sandbox(t)
	account := s.Management.ServiceAccount(t, s.Namespace, "reader")
	account.Grant(t, "", rbacv1.PolicyRule{Verbs: []string{"list"}, APIGroups: []string{""}, Resources: []string{"configmaps"}})
	c := account.Client(t)

	harness.Must(t, c.List(t.Context(), &corev1.ConfigMapList{}))
	if err := c.List(t.Context(), &corev1.SecretList{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing Secrets gives %v, expected Forbidden", err)
	}
	if actual := account.Requests(t); len(actual) != 2 || actual[1].String() != "list secrets" {
		t.Errorf("counted %v, expected the two lists", actual)
	}
}

func TestAProxyFailsARequestBeforeOrAfterItTakesEffect(t *testing.T) {
	t.Parallel()
	s := harness.Shared(t).Sandbox(t)
	proxy := s.ManagementUser.Proxy(t)
	c := proxy.User.Client(t)
	for name, tc := range map[string]struct {
		fault            harness.Fault
		succeeds, exists bool
	}{
		"delay":     {harness.Fault{Delay: time.Millisecond}, true, true},
		"hang":      {harness.Fault{Hang: true}, false, false},
		"status":    {harness.Fault{Status: http.StatusInternalServerError}, false, false},
		"cut":       {harness.Fault{Cut: true}, false, false},
		"cut-reply": {harness.Fault{CutReply: true}, false, true},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		proxy.Inject(func(r harness.Request) harness.Fault {
			if r.String() != "create configmaps" {
				return harness.Fault{}
			}
			if tc.fault.Hang {
				time.AfterFunc(100*time.Millisecond, cancel)
			}
			return tc.fault
		})
		err := c.Create(ctx, &corev1.ConfigMap{Namespace: s.Namespace, Name: name})
		cancel()
		if exists := s.Get(name, &corev1.ConfigMap{}); (err == nil) != tc.succeeds || exists != tc.exists {
			t.Errorf("%s: the error is %v and the object exists: %t", name, err, exists)
		}
		if tc.fault.Hang {
			proxy.Disconnect()
		}
	}
}

func TestNATSKeepsItsStreamsUntilItIsWiped(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		broker := harness.StartNATS(t, nodes)
		conn, err := nats.Connect(broker.URL, nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond))
		harness.Must(t, err)
		t.Cleanup(conn.Close)
		js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Second))
		harness.Must(t, err)
		harness.WaitUntil(t, "a stream", func() error {
			_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "kept", Replicas: nodes})
			return err
		})
		lookUp := func() error {
			_, err := js.Stream(t.Context(), "kept")
			return err
		}

		broker.Stop()
		broker.Start()
		harness.WaitUntil(t, "the stream to be back", lookUp)
		broker.Wipe()
		harness.WaitUntil(t, "the stream to be gone", func() error {
			if err := lookUp(); !errors.Is(err, jetstream.ErrStreamNotFound) {
				return fmt.Errorf("looking it up gives %w", err)
			}
			return nil
		})
	}
}

// recorder notes the errors of a test that is meant to fail.
type recorder struct {
	*testing.T
	errors []string
}

func (r *recorder) Errorf(format string, args ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, args...))
}

func TestADataRaceInAChildFailsTheTest(t *testing.T) {
	t.Parallel()
	r := &recorder{}
	t.Run("with a racing child", func(t *testing.T) {
		r.T = t
		harness.Must(t, harness.StartProcess(r, "racer", "echo", "WARNING: DATA RACE").Wait())
	})
	if len(r.errors) != 1 || !strings.Contains(r.errors[0], "racer reported a data race") {
		t.Errorf("the errors are %q", r.errors)
	}
}
