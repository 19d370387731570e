package renderer

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	clocktesting "k8s.io/utils/clock/testing"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
	"github.com/bootstream/bootstream/pkg/events"
)

const (
	testNamespace = "default"
	configName    = "config"
	// configUID puts a pool's rotation times at 10m, 25m, 40m and so on after startTime.
	// With a TTL of 15m and an overlap of 30m, a pool's token expires 31m30s after its rotation time.
	configUID = "uid-235"
)

var (
	startTime = time.Unix(1_800_000_000, 0).UTC()
	// clockTime differs from every snapshot's time, so a plan that depended on the clock would fail its test.
	clockTime = startTime.Add(1000 * time.Hour)

	generateCertificates = sync.OnceValues(func() (secret.Certificates, error) {
		certificates := secret.NewCertificatesForInitialControlPlane(&bootstrapv1.ClusterConfiguration{})
		return certificates, certificates.Generate()
	})
)

// testEnv is a Renderer, its fake management cluster, and the snapshot of one config in that cluster.
type testEnv struct {
	t        *testing.T
	client   *fake.Clientset
	renderer *Renderer
	snapshot *snapshot.Snapshot

	resourceVersion int
	// tokenIDs lists the token IDs in order of appearance.
	tokenIDs []string
}

// setupFunc changes the state that the renderer sees.
type setupFunc = func(*testEnv)

// newTestEnv applies setup to a worker Machine of an initialized cluster, which is a minute old and has no data.
func newTestEnv(t *testing.T, setup ...setupFunc) *testEnv {
	t.Helper()
	e := &testEnv{t: t, client: fake.NewClientset(), snapshot: &snapshot.Snapshot{
		Time: startTime, Session: "session-1",
		Tokens: token.Settings{TTL: 15 * time.Minute, Overlap: 30 * time.Minute, Policy: annotation.PolicyRotate},
		Config: snapshot.Config{
			Namespace: testNamespace, Name: configName, Version: snapshot.Version{UID: configUID, ResourceVersion: "1"},
			Generation: 1, Created: startTime.Add(-time.Minute), Annotations: map[string]string{},
		},
		Owner: &owner.Owner{Kind: "Machine", Name: "machine", ClusterName: "cluster", Version: "v1.34.0"},
		Cluster: &snapshot.Cluster{
			Name: "cluster", Endpoint: "cluster.test:6443", InfrastructureProvisioned: true, ControlPlaneInitialized: true,
		},
	}}
	e.renderer = New(e.client.CoreV1(), keyring.NewKeyring(nil))
	e.renderer.clock = clocktesting.NewFakePassiveClock(clockTime)
	e.setKey(1)

	certificates, err := generateCertificates()
	e.requireNoError(err)
	for _, certificate := range certificates {
		e.addSecretSource(secret.Name("cluster", certificate.Purpose), map[string][]byte{
			secret.TLSCrtDataName: certificate.KeyPair.Cert, secret.TLSKeyDataName: certificate.KeyPair.Key,
		})
	}
	e.applySetup(setup...)
	return e
}

func (e *testEnv) applySetup(setup ...setupFunc) {
	for _, apply := range setup {
		apply(e)
	}
}

func (e *testEnv) requireNoError(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// setKey replaces the installation key with 32 bytes of fill.
func (e *testEnv) setKey(fill byte) {
	e.requireNoError(e.renderer.keys.Set(&corev1.Secret{Data: map[string][]byte{keyring.CurrentEntry: bytes.Repeat([]byte{fill}, 32)}}))
}

func (e *testEnv) newObjectMeta(name string) metav1.ObjectMeta {
	e.resourceVersion++
	return metav1.ObjectMeta{Namespace: testNamespace, Name: name, UID: types.UID(name), ResourceVersion: strconv.Itoa(e.resourceVersion)}
}

// putSecret creates or replaces a Secret, and returns its new version.
func (e *testEnv) putSecret(name string, data map[string][]byte) snapshot.Version {
	object := &corev1.Secret{ObjectMeta: e.newObjectMeta(name), Type: clusterv1.ClusterSecretType, Data: data}
	e.deleteSecret(name)
	e.requireNoError(e.client.Tracker().Add(object))
	return snapshot.GetVersion(object)
}

func (e *testEnv) deleteSecret(name string) {
	_ = e.client.Tracker().Delete(corev1.SchemeGroupVersion.WithResource("secrets"), testNamespace, name) // It need not exist.
}

func (e *testEnv) addSecretSource(name string, data map[string][]byte) {
	source := snapshot.Source{Kind: payload.Secret, Name: name, Version: e.putSecret(name, data)}
	e.snapshot.Sources = append(e.snapshot.Sources, source)
}

// handleEvent calls Handle, and fails the test if the renderer sends any request other than a GET.
func (e *testEnv) handleEvent(observed *events.Observed) events.Event {
	e.t.Helper()
	e.client.ClearActions()
	result := e.renderer.Handle(e.t.Context(), observed)
	for _, action := range e.client.Actions() {
		if action.GetVerb() != "get" {
			e.t.Errorf("the renderer sent a %s request for %s", action.GetVerb(), action.GetResource().Resource)
		}
	}
	return result
}

func (e *testEnv) buildPlan() *events.WritePlan {
	e.t.Helper()
	result := e.handleEvent(&events.Observed{Config: e.snapshot})
	rendered, ok := result.(*events.Rendered)
	if !ok {
		e.t.Fatalf("Handle returned %+v, expected a plan", result)
	}
	return rendered.Config
}

// reconcile applies the renderer's plan to the data Secret and the snapshot, as the writer and the watcher would.
func reconcile(e *testEnv) {
	plan := e.buildPlan()
	s := e.snapshot
	if plan.Data != nil {
		s.DataSecret = &snapshot.DataSecret{
			Version:     e.putSecret(configName, map[string][]byte{kube.DataKey: plan.Data, kube.FormatKey: []byte(plan.Format)}),
			ClusterName: "cluster",
		}
		s.Owner.DataSecretName = configName
	}
	if plan.Record != nil {
		e.getTokenAlias(plan.Record.Token.ID)
		s.DataSecret.Record = plan.Record
		s.DataSecret.Controller = snapshot.Controller{Kind: "KubeadmConfig", Name: configName, UID: s.Config.Version.UID}
	}
	if plan.Status != nil {
		s.Config.Status, _ = plan.Status.Report.Apply(&s.Config.Status, s.Config.Generation, s.Time)
	}
}

func makePool(e *testEnv)          { e.snapshot.Owner.Pool = true }
func makeControlPlane(e *testEnv)  { e.snapshot.Owner.ControlPlane = true }
func markUninitialized(e *testEnv) { e.snapshot.Cluster.ControlPlaneInitialized = false }
func markJoined(e *testEnv)        { e.snapshot.Owner.Joined = true }
func deleteOwner(e *testEnv)       { e.snapshot.Owner.Deleting = true }
func editSpec(e *testEnv)          { e.snapshot.Config.Spec = `{"preKubeadmCommands":["true"]}` }
func invalidateSpec(e *testEnv)    { e.snapshot.Config.Spec = `{"unknown":true}` }
func removeRecord(e *testEnv)      { e.snapshot.DataSecret.Record = nil }
func removeController(e *testEnv)  { e.snapshot.DataSecret.Controller = snapshot.Controller{} }
func rotateKey(e *testEnv)         { e.setKey(2) }
func changeSession(e *testEnv)     { e.snapshot.Session = "session-2" }

func deleteDataSecret(e *testEnv) {
	e.deleteSecret(configName)
	e.snapshot.FormerRecord = e.snapshot.DataSecret.Record
	e.snapshot.DataSecret = nil
}

func alterData(e *testEnv) {
	e.snapshot.DataSecret.Version = e.putSecret(configName, map[string][]byte{kube.DataKey: []byte("altered")})
	e.snapshot.DataSecret.Altered = e.snapshot.Owner.Pool
}

func deleteCertificates(e *testEnv) {
	for i := range e.snapshot.Sources {
		e.snapshot.Sources[i].Version = snapshot.Version{}
	}
}

// recreateSources gives each source a new version with the same content.
func recreateSources(e *testEnv) {
	for i, source := range e.snapshot.Sources {
		object, err := e.client.CoreV1().Secrets(testNamespace).Get(e.t.Context(), source.Name, metav1.GetOptions{})
		e.requireNoError(err)
		e.snapshot.Sources[i].Version = e.putSecret(source.Name, object.Data)
	}
}

func setMinute(minute int) setupFunc {
	return func(e *testEnv) { e.snapshot.Time = startTime.Add(time.Duration(minute) * time.Minute) }
}

func setAnnotation(name, value string) setupFunc {
	return func(e *testEnv) { e.snapshot.Config.Annotations[name] = value }
}

func requestRotation(revoke bool) setupFunc {
	return setAnnotation(annotation.Rotate, annotation.Rotation{At: startTime, Revoke: revoke}.String())
}

func failRequests(err error) setupFunc {
	return func(e *testEnv) {
		e.client.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, err })
	}
}

// getTokenAlias names tokens A, B, C in order of appearance, because their IDs are hashes.
func (e *testEnv) getTokenAlias(id string) string {
	if id == "" {
		return "none"
	}
	if !slices.Contains(e.tokenIDs, id) {
		e.tokenIDs = append(e.tokenIDs, id)
	}
	return string(rune('A' + slices.Index(e.tokenIDs, id)))
}

func (e *testEnv) describeToken(t record.Token) string {
	description := e.getTokenAlias(t.ID)
	if !t.Expires.IsZero() {
		description += " until " + t.Expires.Sub(startTime).String()
	}
	if t.State == record.PendingRevocation {
		description += " (pending revocation)"
	}
	return description
}

// describeWrites lists what plan asks of the writer, in the writer's order. Times are relative to startTime.
func (e *testEnv) describeWrites(plan *events.WritePlan) []string {
	var writes []string
	addWrite := func(format string, args ...any) { writes = append(writes, fmt.Sprintf(format, args...)) }
	if plan.RequiresLiveRead {
		addWrite("require a live read")
	}
	if plan.Init != nil {
		addWrite("acquire the init lock for %s", plan.Init.Machine)
		if plan.Init.GenerateFor != nil {
			addWrite("generate certificates")
		}
	}
	if plan.ExtendPreviousToken != nil {
		addWrite("extend previous token %s", e.describeToken(*plan.ExtendPreviousToken))
	}
	if plan.NewToken != "" {
		addWrite("create token %s", e.getTokenAlias(token.ID(plan.NewToken)))
	}
	if plan.RenewToken != nil {
		addWrite("renew token %s", e.describeToken(record.Token{ID: plan.Record.Token.ID, Expires: plan.RenewToken.Until}))
	}
	for _, id := range plan.DeleteTokens {
		addWrite("delete token %s", e.getTokenAlias(id))
	}
	if plan.RemoveToken != nil {
		addWrite("delete token %s of %s", e.getTokenAlias(plan.RemoveToken.ID), plan.RemoveToken.Machine)
	}
	if plan.Data != nil {
		addWrite("write data: %s", e.describeData(plan))
	}
	if plan.Record != nil {
		addWrite("write record: %s", e.describeRecord(plan.Record))
	}
	if status := plan.Status; status != nil && !status.OnFailureOnly && !status.Report.IsShownBy(&status.Current, status.Generation) {
		addWrite("write status: %s", describeReport(status.Report))
	}
	if fallback := plan.Fallback; fallback != nil {
		renewed := e.describeToken(record.Token{ID: fallback.Record.Token.ID, Expires: fallback.RenewToken.Until})
		if fallback.IfTokenMissing {
			addWrite("if the token is missing, renew token %s", renewed)
		}
		if fallback.IfNotWritten {
			addWrite("if not written, renew token %s", renewed)
		}
	}
	if plan.Retry != "" {
		addWrite("retry as %s", plan.Retry)
	}
	return writes
}

func (e *testEnv) describeData(plan *events.WritePlan) string {
	if plan.Record.Scrubbed {
		return "scrubbed"
	}
	if actual := record.Digest(plan.Data); actual != plan.Record.Digest {
		e.t.Errorf("the data has the digest %s, and its record has %s", actual, plan.Record.Digest)
	}
	join, err := payload.ReadJoin(plan.Data)
	e.requireNoError(err)
	return fmt.Sprintf("%s, token %s", join.Role, e.getTokenAlias(token.ID(join.Token)))
}

func (e *testEnv) describeRecord(rec *record.Record) string {
	description := "token " + e.describeToken(rec.Token)
	for _, previous := range rec.PreviousTokens {
		description += ", previous " + e.describeToken(previous)
	}
	return description
}

func describeReport(report conditions.Report) string {
	switch {
	case report.Paused != "":
		return "Paused"
	case !report.Blocker.IsZero():
		return string(report.Blocker.Reason)
	default:
		return "Ready"
	}
}
