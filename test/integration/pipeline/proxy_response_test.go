package pipeline_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const unrelatedResponse = "is not about the requested object"

var proxyResponses = []struct {
	code              int
	contentType, body string
}{
	{http.StatusOK, "application/json", `{"message":"maintenance"}`},
	{http.StatusConflict, "text/html", "<html>conflict</html>"},
	{http.StatusNotFound, "application/json",
		`{"kind":"Status","apiVersion":"v1","status":"Failure","code":404,"reason":"NotFound","details":{"kind":"clusters","name":"other"}}`},
}

// assertProxyResponsesBlock has the proxy respond to request in each way, and expects reason each time.
func assertProxyResponsesBlock(t *testing.T, proxy *harness.Proxy, request string, getNode func() *harness.Node, reason conditions.Reason) {
	t.Helper()
	for _, response := range proxyResponses {
		proxy.InjectFor(request, harness.NewResponseFault(response.code, response.contentType, response.body))
		waitBlocked(t, getNode(), reason, unrelatedResponse, fmt.Sprint("HTTP ", response.code))
	}
	proxy.ClearFaults()
}

func TestProxyResponseToTokenCreationPublishesNothing(t *testing.T) {
	s := startSandbox(t)
	proxy := s.WorkloadUser.Proxy(t)
	s.WorkloadUser = proxy.User
	var workers []*harness.Node
	assertProxyResponsesBlock(t, proxy, "create secrets", func() *harness.Node {
		for _, worker := range workers {
			if worker.Secret() != nil {
				t.Error("data was published without a token")
			}
		}
		workers = append(workers, s.Cluster(initialized).Worker())
		return workers[len(workers)-1]
	}, conditions.WorkloadUnreachable)
	for _, worker := range workers {
		mustAuthenticate(t, s, getToken(worker.WaitReady()))
	}
}

func TestProxyResponseToTokenRenewalIsNoRevocation(t *testing.T) {
	for _, request := range []string{"get secrets", "update secrets"} {
		t.Run(request, func(t *testing.T) {
			s := startSandbox(t, shortTTL)
			proxy := s.WorkloadUser.Proxy(t)
			s.WorkloadUser = proxy.User
			cluster := s.Cluster(initialized)
			for _, response := range proxyResponses {
				worker := cluster.Worker()
				worker.WaitReady()
				fault := harness.NewResponseFault(response.code, response.contentType, response.body)
				proxy.Inject(func(r harness.Request) harness.Fault {
					// A token that nears its expiry is deleted and created again in place of the update.
					if r.String() == request || r.Verb == "delete" || r.Verb == "create" {
						return fault
					}
					return harness.Fault{}
				})
				waitUntil(t, "a condition that names the response", func() bool {
					return strings.Contains(fmt.Sprint(worker.Refresh().Status.Conditions), unrelatedResponse)
				})
				proxy.ClearFaults()
				waitFreshToken(t, worker)
				if worker.WaitReady(); getRecord(t, worker).Token.State == record.Revoked {
					t.Errorf("HTTP %d was taken for a revocation", response.code)
				}
				worker.Join()
			}
		})
	}
}

func TestEchoedTokenUpdateIsNoRenewal(t *testing.T) {
	s := startSandbox(t, shortTTL)
	proxy := s.WorkloadUser.Proxy(t)
	s.WorkloadUser = proxy.User
	proxy.InjectFor("update secrets", harness.Fault{Respond: func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	}})
	worker := s.Cluster(initialized).Worker()
	waitUntil(t, "a condition that names the response", func() bool {
		return strings.Contains(fmt.Sprint(worker.Refresh().Status.Conditions), unrelatedResponse)
	})
}

func TestProxyResponseFromManagementClusterIsReported(t *testing.T) {
	// The writer creates the data Secret, and the renderer gets the CA.
	for _, request := range []string{"create secrets", "get secrets"} {
		t.Run(request, func(t *testing.T) {
			s := newSandbox(t)
			proxy := s.ManagementUser.Proxy(t)
			s.ManagementUser = proxy.User
			s.StartBootstream()
			var worker *harness.Node
			assertProxyResponsesBlock(t, proxy, request, func() *harness.Node {
				worker = s.Cluster(initialized).Worker()
				return worker
			}, conditions.RequestFailed)
			mustAuthenticate(t, s, getToken(worker.WaitReady()))
		})
	}
}

func TestOversizedNodeListIsRejected(t *testing.T) {
	s := newSandbox(t)
	proxy := s.WorkloadUser.Proxy(t)
	s.WorkloadUser = proxy.User
	bootstream := s.StartBootstream(shortTTL)
	worker := s.Cluster(initialized).Worker(harness.NodeOptions{EditMachine: func(m *clusterv1.Machine) { m.Spec.ProviderID = "test:///1" }})
	token := getToken(worker.WaitReady())

	items := strings.Repeat(`{"metadata":{"name":"n"}},`, 4<<20/26)
	proxy.InjectFor("list nodes", harness.NewResponseFault(http.StatusOK, "application/json",
		`{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":[`+items+`{}]}`))
	// A missing token makes the writer look for the Machine's Node.
	revoke(t, s, token)
	waitUntil(t, "a condition that names the limit", func() bool {
		return strings.Contains(fmt.Sprint(worker.Refresh().Status.Conditions), "limit of 20000 Nodes")
	})
	if peak := bootstream.ReadPeakMemory(); peak > 1024 {
		t.Errorf("peak memory is %d MiB, expected at most 1024", peak)
	}
}
