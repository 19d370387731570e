package pipeline_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestNothingInOneNamespaceReachesIntoAnother(t *testing.T) {
	// One process serves both namespaces. It sees all others too, so no test runs beside this one.
	s := harness.Shared(t).Sandbox(t)
	other, served := s.Sandbox(t), map[string]string{clusterv1.WatchLabel: s.Namespace}
	s.StartBootstream("--namespace=", "--watch-filter="+s.Namespace, "--wake-pools=own")
	other.Create(newSecret("theirs", "text", "theirs alone"))
	theirCluster := other.Cluster(harness.ClusterOptions{Name: "their-cluster", Initialized: true})
	theirOptions := withFileFrom("theirs", "text")
	theirOptions.Name, theirOptions.Labels = "their-pool", served
	theirs := theirCluster.Pool(theirOptions)
	// The renderer's cache has their Secret now, and the writer a client with their kubeconfig.
	theirData := waitData(t, theirs, "theirs alone")
	theirs.WaitReady()

	cluster, path := s.Cluster(initialized), "../../"+other.Namespace+"/secrets/"
	borrowing := func(name string) *harness.Cluster {
		return s.Cluster(harness.ClusterOptions{Initialized: true, Edit: func(c *clusterv1.Cluster) {
			c.Annotations = map[string]string{annotation.KubeconfigSecretName: name}
		}})
	}
	annotated := func(name, value string) harness.NodeOptions {
		return harness.NodeOptions{Annotations: map[string]string{name: value}}
	}
	ownedByTheirs := harness.NodeOptions{Name: "their-pool", EditConfig: func(c *bootstrapv1.KubeadmConfig) { c.OwnerReferences = theirs.Config.OwnerReferences }}
	inTheirCluster := harness.NodeOptions{EditMachine: func(m *clusterv1.Machine) { m.Spec.ClusterName = theirCluster.Name }}
	type attempt struct {
		cluster *harness.Cluster
		options harness.NodeOptions
		reason  conditions.Reason
	}
	refusals := map[*harness.Node]conditions.Reason{}
	for _, a := range []attempt{
		{cluster, withFileFrom("theirs", "text"), "MissingSource"},
		{cluster, withFileFrom(other.Namespace+"/theirs", "text"), "MissingSource"},
		{cluster, withFileFrom(path+"theirs", "text"), "MissingSource"},
		{cluster, annotated(annotation.FilesFrom, "[{path: /a, secret: {namespace: "+other.Namespace+", name: theirs, key: text}}]"), conditions.InvalidAnnotation},
		{cluster, annotated(annotation.CloudConfigFrom, "secret/"+other.Namespace+"/theirs/text"), conditions.InvalidAnnotation},
		{cluster, ownedByTheirs, conditions.WaitingForOwner},
		{cluster, inTheirCluster, conditions.WaitingForCluster},
		{borrowing(other.Namespace + "/their-cluster-kubeconfig"), harness.NodeOptions{}, conditions.InvalidKubeconfig},
		{borrowing(path + "their-cluster-kubeconfig"), harness.NodeOptions{}, conditions.InvalidKubeconfig},
		{borrowing("their-cluster-kubeconfig"), harness.NodeOptions{}, conditions.InvalidKubeconfig},
	} {
		a.options.Labels = served
		refusals[a.cluster.Worker(a.options)] = a.reason
	}
	for n, reason := range refusals {
		if waitBlocked(t, n, reason); n.Secret() != nil {
			t.Errorf("%s got data", n.Config.Name)
		}
	}

	// A copy of their record has their counter and their token's ID. It must yield neither their token nor a request outside kube-system.
	pool := cluster.Pool(harness.NodeOptions{Labels: served})
	secret, forged := pool.WaitReady(), record.Parse(theirData.Annotations)
	forged.Config, forged.Token.Expires = pool.Config.Name, time.Now().Add(-time.Hour)
	forged.PreviousTokens = []record.Token{{ID: "x/" + path + "theirs", State: record.PendingRevocation, Expires: time.Now().Add(time.Hour)}}
	s.Update(secret, func() {
		var err error
		secret.Annotations, err = forged.Annotations()
		harness.Must(t, err)
	})
	assertConsistently(t, 2*quietPeriod, "their token to stay theirs", func() bool { return getToken(pool.Secret()) != getToken(theirData) })
	for _, request := range s.WorkloadUser.Requests(t) {
		if request.Resource != "nodes" && request.Namespace != metav1.NamespaceSystem {
			t.Errorf("the workload cluster was asked: %+v", request)
		}
	}
	if theirs.Secret().ResourceVersion != theirData.ResourceVersion {
		t.Error("their data was written to")
	}
	mustAuthenticate(t, s, getToken(theirData))
}

func TestAServerThatAKubeconfigNamesGetsNoCredentialsAndIsNeverQuoted(t *testing.T) {
	const private = "what only our pod can reach"
	status := func(code int, reason metav1.StatusReason) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":%q}`, code, reason, private)
		}
	}
	answers := map[string]http.HandlerFunc{
		"500 Internal Server Error": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, private, http.StatusInternalServerError) },
		"403 Forbidden":             status(http.StatusForbidden, metav1.StatusReasonForbidden),
		"404 Not Found":             status(http.StatusNotFound, metav1.StatusReasonNotFound),
		"not a Kubernetes API server's": func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				_, _ = io.WriteString(conn, strings.ReplaceAll(private, " ", "-")+"\r\n")
				_ = conn.Close()
			}
		},
		"limit of 512 KiB": func(w http.ResponseWriter, _ *http.Request) {
			for block, err := []byte(strings.Repeat(private, 1000)), error(nil); err == nil; {
				_, err = w.Write(block)
			}
		},
	}

	s := newSandbox(t)
	// A token, unlike a certificate, would show in a request.
	s.ManagementUser = s.Management.ServiceAccount(t, s.Namespace, "bootstream")
	s.ManagementUser.Grant(t, "", rbacv1.PolicyRule{Verbs: []string{"*"}, APIGroups: []string{"*"}, Resources: []string{"*"}})
	bootstream := s.StartBootstream()
	var credentials atomic.Int32
	for said, answer := range answers {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				credentials.Add(1)
			}
			_, _ = io.Copy(io.Discard, r.Body)
			answer(w, r)
		}))
		t.Cleanup(server.Close)
		cluster := s.Cluster(harness.ClusterOptions{Initialized: true, NoKubeconfig: true})
		s.Create(newSecret(cluster.Name+"-kubeconfig", "value", string((&harness.User{Config: &rest.Config{Host: server.URL}}).Kubeconfig(t))))
		worker := cluster.Worker()
		harness.WaitUntil(t, "a condition that says "+said, func() error {
			entries := fmt.Sprint(worker.Refresh().Status)
			if strings.Contains(entries, "only") {
				t.Fatalf("the status quotes the server: %s", entries)
			}
			if !strings.Contains(conditions.GetBlocker(&worker.Config.Status).Message, said) {
				return fmt.Errorf("the status is %s", entries)
			}
			return nil
		})
	}
	s.Cluster(initialized).Worker().WaitReady()
	if credentials.Load() > 0 || strings.Contains(bootstream.Log(), "our pod") {
		t.Error("a server got credentials, or is quoted in the log")
	}
}
