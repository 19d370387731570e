package pipeline_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestEveryTokenOfAPoolAuthenticatesFromItsPublicationToTheEndOfItsOverlap(t *testing.T) {
	s := startWithShortTTL(t)
	pool := s.Cluster(initialized).Pool()
	pool.Join()
	first := getToken(pool.WaitReady())

	// lastPublished is when each token was last seen in the payload.
	lastPublished := map[string]time.Time{}
	for end := time.Now().Add(5 * ttl); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		asked := time.Now()
		lastPublished[getToken(pool.Secret())] = asked
		for token, at := range lastPublished {
			inOverlap := func() bool { return time.Since(at) < 2*ttl }
			if inOverlap() && !s.Workload.Authenticates(t, token) && inOverlap() {
				t.Fatalf("token %s stopped working %s after it was superseded", token[:6], time.Since(at))
			}
		}
	}
	if rotations := len(lastPublished) - 1; rotations < 4 || rotations > 5 {
		t.Errorf("%d rotations in five TTLs", rotations)
	}
	waitTokenGone(t, s, first)
}

func TestRenewalCostsAPoolAtMostFourRequestsPerTTL(t *testing.T) {
	for name, test := range map[string]struct {
		full     bool
		expected map[string]int
	}{
		"rotation":  {true, map[string]int{"workload: create secrets": 1, "patch secrets": 1, "patch kubeadmconfigs": 1, "patch machinepools": 1}},
		"extension": {false, map[string]int{"workload: get secrets": 1, "workload: update secrets": 1, "patch secrets": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startWithShortTTL(t)
			pool := s.Cluster(initialized).Pool()
			if test.full {
				pool.Join()
			}
			pool.WaitReady()
			expectRequests(t, s, test.expected, func() { waitFreshToken(t, pool) })
		})
	}
}

func TestAPoolsTokenIsExtendedWhereInstancesMayHoldIt(t *testing.T) {
	policy := func(value string) map[string]string { return map[string]string{annotation.TokenPolicy: value} }
	type pool struct {
		options         harness.NodeOptions
		short, extended bool
	}
	for fleet, pools := range map[string]map[string]pool{
		"--token-policy=rotate": {
			"short of nodes":                           {short: true, extended: true},
			"asks for it":                              {options: harness.NodeOptions{Annotations: policy("extend")}, extended: true},
			"an autoscaled scale set":                  {options: harness.NodeOptions{EditPool: setAutoscaledOnAzure}, extended: true},
			"an autoscaled scale set that asks not to": {options: harness.NodeOptions{EditPool: setAutoscaledOnAzure, Annotations: policy("rotate")}},
		},
		"--token-policy=extend": {
			"any":         {extended: true},
			"asks not to": {options: harness.NodeOptions{Annotations: policy("rotate")}},
		},
	} {
		t.Run(fleet, func(t *testing.T) {
			s := startWithShortTTL(t, fleet)
			cluster, nodes, first := s.Cluster(initialized), map[string]*harness.Node{}, map[string]record.Token{}
			for name, p := range pools {
				if nodes[name] = cluster.Pool(p.options); !p.short {
					nodes[name].Join()
				}
				nodes[name].WaitReady()
				first[name] = getRecord(t, nodes[name]).Token
			}
			for name, n := range nodes {
				waitUntil(t, "a token renewal", func() bool { return getRecord(t, n).Token.Expires.After(first[name].Expires) })
				if extended := getRecord(t, n).Token.ID == first[name].ID; extended != pools[name].extended {
					t.Errorf("a pool that is %q: extended = %t", name, extended)
				}
				mustAuthenticate(t, s, getToken(n.Secret()))
			}
		})
	}
}

func TestAPoolWhoseTokenWasRevokedGetsANewOne(t *testing.T) {
	s := startWithShortTTL(t)
	pool := s.Cluster(initialized).Pool()
	revoked := getToken(pool.WaitReady())
	revoke(t, s, revoked)
	mustAuthenticate(t, s, waitNewToken(t, pool, revoked))
	if s.Workload.TokenSecret(t, revoked) != nil {
		t.Error("the revoked token is back")
	}
}

func TestATokenThatIsRotatedLateStillGetsItsWholeOverlap(t *testing.T) {
	s := startWithShortTTL(t)
	cluster := s.Cluster(initialized)
	pool := cluster.Pool()
	pool.Join()
	pool.WaitReady()
	cluster.SetPaused(true)
	pool.WaitCondition(clusterv1.PausedCondition, metav1.ConditionTrue, "")
	old := getToken(pool.Secret())
	time.Sleep(time.Until(getRecord(t, pool).Token.Expires.Add(-ttl * 3 / 2)))

	resumed := time.Now()
	cluster.SetPaused(false)
	waitNewToken(t, pool, old)
	expiry, err := time.Parse(time.RFC3339, string(s.Workload.TokenSecret(t, old).Data["expiration"]))
	if err != nil || expiry.Before(resumed.Add(2*ttl)) {
		t.Errorf("it expires %s after the pause ended (%v)", expiry.Sub(resumed), err)
	}
}

func TestRotateGivesPoolsNewTokensAndRevokeDeletesTheEarlierOnes(t *testing.T) {
	t.Parallel()
	// The checker watches whole servers, so it needs some without other tests' invalid objects.
	s := harness.NewEnv(t, harness.EnvOptions{NoAudit: true}).Sandbox(t)
	s.StartBootstream()
	rules := checker.Start(t, s.Env, checker.Timing{TTL: 15 * time.Minute, Overlap: 30 * time.Minute, Grace: harness.DefaultTimeout})
	terminal := s.As(t, s.Management.Admin)
	cluster := s.Cluster(initialized)
	one, two, elsewhere, worker := cluster.Pool(), cluster.Pool(), s.Cluster(initialized).Pool(), cluster.Worker()
	first := map[*harness.Node]string{}
	for _, n := range []*harness.Node{one, two, elsewhere, worker} {
		first[n] = getToken(n.WaitReady())
	}

	output, err := terminal.Try("rotate", one.Pool.Name)
	second := getToken(one.Secret())
	if err != nil || second == first[one] || getToken(two.Secret()) != first[two] {
		t.Fatalf("rotating one pool: %v\n%s", err, output)
	}
	rules.Rotated(one.Config, first[one], false)
	harness.MustContain(t, output, one.Pool.Name, second[:6], "valid until")
	mustAuthenticate(t, s, first[one])

	if output, err = terminal.Try("rotate", "--cluster", cluster.Name, "--revoke"); err != nil {
		t.Fatalf("rotating a cluster: %v\n%s", err, output)
	}
	rules.Rotated(one.Config, second, true)
	rules.Rotated(two.Config, first[two], true)
	rules.Verify()
	for _, earlier := range []string{first[one], second, first[two]} {
		if s.Workload.Authenticates(t, earlier) {
			t.Errorf("token %s still works", earlier[:6])
		}
	}
	for _, token := range []string{getToken(one.Secret()), getToken(two.Secret()), first[elsewhere], first[worker]} {
		mustAuthenticate(t, s, token)
	}

	if output, err = terminal.Try("rotate", worker.Machine.Name); err == nil {
		t.Error("a Machine's token was rotated")
	}
	harness.MustContain(t, output, "no pool named "+worker.Machine.Name)
}

func TestRotateRefusesAnAutoscaledAzurePoolUnlessForced(t *testing.T) {
	s := startSandbox(t)
	terminal, cluster := s.As(t, s.Management.Admin), s.Cluster(initialized)
	azure, other := cluster.Pool(harness.NodeOptions{EditPool: setAutoscaledOnAzure}), cluster.Pool()
	token := getToken(azure.WaitReady())
	other.WaitReady()

	for _, args := range [][]string{{azure.Pool.Name}, {"--cluster", cluster.Name, "--revoke"}} {
		harness.Execute(t, terminal.Command("rotate", args...)).Expect(t, 1, azure.Pool.Name, "scale set", "--force")
	}
	if azure.Refresh().Annotations[annotation.Rotate] != "" || other.Refresh().Annotations[annotation.Rotate] != "" {
		t.Error("a refused command left a request")
	}
	harness.MustContain(t, terminal.Output("rotate", azure.Pool.Name, "--force"), "model change")
	if getToken(azure.Secret()) == token {
		t.Error("the forced rotation left the token as it was")
	}
}

func setAutoscaledOnAzure(pool *clusterv1.MachinePool) {
	pool.Spec.Template.Spec.InfrastructureRef.Kind = "AzureMachinePool"
	metav1.SetMetaDataAnnotation(&pool.ObjectMeta, clusterv1.ReplicasManagedByAnnotation, "")
}

func TestAnInvalidOwnerKindFailsNoCommand(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	pool := cluster.Pool()
	pool.WaitReady()
	for _, reference := range []metav1.OwnerReference{{APIVersion: "v1", Kind: "Binding"}, {APIVersion: "authorization.k8s.io/v1", Kind: "SubjectAccessReview"}} {
		reference.Name, reference.UID, reference.Controller = "owner", "1", new(true)
		worker := cluster.Worker(harness.NodeOptions{EditConfig: func(config *bootstrapv1.KubeadmConfig) {
			config.OwnerReferences = []metav1.OwnerReference{reference}
		}})
		waitBlocked(t, worker, conditions.KindUnreadable)
	}
	terminal := s.As(t, s.Management.Admin)
	harness.MustContain(t, terminal.Output("status"), pool.Config.Name, "not a custom resource")
	terminal.Output("rotate", pool.Pool.Name)
}
