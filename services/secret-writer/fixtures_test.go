package secretwriter

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	clocktesting "k8s.io/utils/clock/testing"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/initlock"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

const (
	testNamespace  = "default"
	managementHost = "management.invalid"
	tokenID        = "abcdef"
	tokenValue     = tokenID + ".0123456789abcdef"
	tokenKey       = "secrets/kube-system/bootstrap-token-" + tokenID

	testKubeconfig = `
current-context: default
contexts: [{name: default, context: {cluster: default}}]
clusters: [{name: default, cluster: {server: "https://workload.invalid"}}]
`
	joinData = `#cloud-config
write_files:
  - path: /run/kubeadm/kubeadm-join-config.yaml
    content: |
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: JoinConfiguration
      discovery:
        bootstrapToken:
          token: ` + tokenValue + "\n"
)

var (
	testTime     = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	errForbidden = &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden}}
	errInternal  = &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Reason: metav1.StatusReasonInternalError}}
)

// testEnv is the two clusters and the event of one test case.
type testEnv struct {
	management  *fakeServer
	workload    *fakeServer
	writes      []string
	options     Options
	event       *events.Rendered
	plan        *events.WritePlan
	redelivered bool
}

// newTestEnv stores KubeadmConfig "config" and a kubeconfig. Its event has a current snapshot and an empty plan.
func newTestEnv(t *testing.T) *testEnv {
	e := &testEnv{}
	e.management = newFakeServer(t, "management", &e.writes)
	e.workload = newFakeServer(t, "workload", &e.writes)
	e.management.storeObject(&bootstrapv1.KubeadmConfig{
		APIVersion: bootstrapv1.GroupVersion.String(), Kind: "KubeadmConfig", Namespace: testNamespace, Name: "config",
	})
	e.management.storeObject(newSecret(testNamespace, "kubeconfig", "value", testKubeconfig))
	e.options = Options{
		Clock:        clocktesting.NewFakePassiveClock(testTime),
		WrapWorkload: func(http.RoundTripper) http.RoundTripper { return e },
	}
	e.plan = &events.WritePlan{
		Config:      snapshot.Version{UID: "config-uid", ResourceVersion: initialVersion},
		Kubeconfig:  snapshot.Kubeconfig{SecretName: "kubeconfig", Key: "value"},
		TokenMargin: time.Minute,
	}
	e.event = &events.Rendered{Config: e.plan, Reconcile: events.Reconcile{
		Ref:         events.Ref{Kind: events.KindConfig, Namespace: testNamespace, Name: "config"},
		ClusterName: "cluster", Owner: "Machine machine", ObservedAt: testTime,
	}}
	return e
}

// RoundTrip routes a request to a fakeServer by its host, so no test opens a connection.
func (e *testEnv) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host == managementHost {
		return e.management.RoundTrip(request)
	}
	return e.workload.RoundTrip(request)
}

func (e *testEnv) newWriter() *Writer {
	return mustSucceed(New(&rest.Config{Host: "https://" + managementHost, Transport: e, QPS: -1}, e.options))
}

func newSecret(namespace, name, key, value string) *corev1.Secret {
	return &corev1.Secret{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name, Data: map[string][]byte{key: []byte(value)}}
}

// newToken returns a token Secret that expires ttl after testTime.
func newToken(ttl time.Duration) *corev1.Secret {
	token := newSecret(metav1.NamespaceSystem, "bootstrap-token-"+tokenID, tokenapi.BootstrapTokenSecretKey, "0123456789abcdef")
	token.UID = "token-uid"
	token.Data[tokenapi.BootstrapTokenDescriptionKey] = []byte(bootstreamDescription)
	setExpiry(token, testTime.Add(ttl))
	return token
}

// storeDataSecret stores the data Secret, and adds its version to the plan.
func (e *testEnv) storeDataSecret() {
	e.management.storeObject(newSecret(testNamespace, "config", kube.DataKey, joinData))
	e.plan.Secret = snapshot.Version{UID: "config-uid", ResourceVersion: initialVersion}
}

// describeWrite formats a write as "VERB RESOURCE/NAME", its preconditions, and the fields that the writer decides.
func describeWrite(info *apirequest.RequestInfo, object *unstructured.Unstructured) string {
	if info.Resource == "events" {
		event := fromUnstructured[corev1.Event](object)
		return fmt.Sprintf("create event %s on %s/%s", event.Reason, event.InvolvedObject.Kind, event.InvolvedObject.Name)
	}
	fields := []string{info.Verb, strings.TrimSuffix(info.Resource+"/"+info.Name+"/"+info.Subresource, "/")}
	addField := func(name, value string) {
		if value != "" {
			fields = append(fields, name+"="+value)
		}
	}
	addField("ifVersion", object.GetResourceVersion())
	annotations := object.GetAnnotations()
	switch {
	case info.Verb == "delete":
		addField("ifUID", string(object.GetUID()))
	case info.Resource == "secrets":
		secret := fromUnstructured[corev1.Secret](object)
		addField("ttl", formatTTL(getExpiry(secret)))
		addField("ids", strings.ReplaceAll(string(secret.Data[revocationsKey]), "\n", ","))
		if annotations[annotation.Claim] != "" {
			fields = append(fields, "claimed")
		}
		if dataRecord := record.Parse(annotations); dataRecord != nil {
			addField("token", string(dataRecord.Token.UID))
			addField("ttl", formatTTL(dataRecord.Token.Expires))
			addField("state", string(dataRecord.Token.State))
		}
	case info.Resource == "configmaps":
		holder, _ := initlock.Holder(fromUnstructured[corev1.ConfigMap](object))
		addField("holder", holder+"/"+annotations[annotation.HolderUID])
	case info.Subresource == "status":
		addField("blocker", string(conditions.GetBlocker(&fromUnstructured[bootstrapv1.KubeadmConfig](object).Status).Reason))
	default:
		addField("revision", annotations[annotation.DataRevision])
		addField("checksum", annotations[annotation.ConfigChecksum])
	}
	return strings.Join(fields, " ")
}

func formatTTL(expiry time.Time) string {
	if expiry.IsZero() {
		return ""
	}
	return expiry.Sub(testTime).String()
}

func fromUnstructured[T any](object *unstructured.Unstructured) *T {
	typed := new(T)
	return mustSucceed(typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
}

// handleCase is one call of Handle.
type handleCase struct {
	setup          func(*testEnv)
	expectedResult events.Result
	// expectedWrites is every write request, in order, in the format of describeWrite.
	expectedWrites []string
}

// runHandleCases runs each case in a new testEnv, to which it applies commonSetup first.
func runHandleCases(t *testing.T, commonSetup func(*testEnv), cases map[string]handleCase) {
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			// Under synctest, a slow machine cannot trigger a request timeout.
			synctest.Test(t, func(t *testing.T) {
				e := newTestEnv(t)
				commonSetup(e)
				if test.setup != nil {
					test.setup(e)
				}
				outcome := e.newWriter().Handle(t.Context(), e.event, e.redelivered)
				if outcome.Result != test.expectedResult {
					t.Errorf("result is %s with blocker %+v, expected %s", outcome.Result, outcome.Report.Blocker, test.expectedResult)
				}
				if !slices.Equal(e.writes, test.expectedWrites) {
					t.Errorf("writes:\n%s\nexpected:\n%s", strings.Join(e.writes, "\n"), strings.Join(test.expectedWrites, "\n"))
				}
				if !outcome.FinishedAt.Equal(testTime) {
					t.Errorf("FinishedAt is %s, expected %s", outcome.FinishedAt, testTime)
				}
			})
		})
	}
}

func (e *testEnv) planStatus() {
	e.plan.Status = &events.StatusPlan{Generation: 1, Report: conditions.Report{DataSecretName: "config"}}
}

func (e *testEnv) planDataSecret() {
	e.plan.Record = &record.Record{Config: "config", Role: payload.WorkerJoin}
	e.plan.Data = []byte(joinData)
	e.plan.Format = bootstrapv1.CloudConfig
}

// recordToken adds a token that expires ttl after testTime to the plan's record.
func (e *testEnv) recordToken(ttl time.Duration) {
	e.plan.Record = &record.Record{Config: "config", Role: payload.WorkerJoin, Token: record.Token{ID: tokenID, UID: "token-uid", Expires: testTime.Add(ttl)}}
}

func (e *testEnv) storeCluster(initialized bool) {
	cluster := &clusterv1.Cluster{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Namespace: testNamespace, Name: "cluster"}
	if initialized {
		cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterControlPlaneInitializedCondition, Status: metav1.ConditionTrue}}
	}
	e.management.storeObject(cluster)
}

// storeMachine stores a control plane Machine whose config is "NAME-config".
func (e *testEnv) storeMachine(name string) {
	machine := &clusterv1.Machine{
		APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine", Namespace: testNamespace, Name: name,
		Labels: map[string]string{clusterv1.MachineControlPlaneLabel: "", clusterv1.ClusterNameLabel: "cluster"},
	}
	machine.Spec.Bootstrap.ConfigRef = clusterv1.ContractVersionedObjectReference{Kind: "KubeadmConfig", Name: name + "-config"}
	e.management.storeObject(machine)
}

func (e *testEnv) storeLock(holder, holderUID string) {
	lock := &corev1.ConfigMap{
		APIVersion: "v1", Kind: "ConfigMap", Namespace: testNamespace, Name: initlock.Name("cluster"),
		Annotations: map[string]string{annotation.HolderUID: holderUID},
	}
	initlock.SetHolder(lock, holder)
	e.management.storeObject(lock)
}
