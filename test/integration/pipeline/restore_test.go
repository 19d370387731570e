package pipeline_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// startFunc starts bootstream in a sandbox, and returns the process that runs the watcher.
type startFunc func(s *harness.Sandbox, args ...string) *harness.Process

// runInBothDeployments runs test against `bootstream run` and against separate services.
func runInBothDeployments(t *testing.T, test func(*testing.T, startFunc)) {
	t.Parallel()
	t.Run("one process", func(t *testing.T) { test(t, (*harness.Sandbox).StartBootstream) })
	t.Run("separate services", func(t *testing.T) {
		test(t, func(s *harness.Sandbox, args ...string) *harness.Process {
			return s.StartServices(harness.StartNATS(t, 1), args...).Watcher
		})
	})
}

func createWorkers(cluster *harness.Cluster, count int) []*harness.Node {
	workers := make([]*harness.Node, count)
	for index := range workers {
		workers[index] = cluster.Worker()
	}
	for _, worker := range workers {
		worker.WaitReady()
	}
	return workers
}

// waitForRenewal waits until the config's token has been given a later expiry, and checks that it authenticates.
func waitForRenewal(t *testing.T, s *harness.Sandbox, n *harness.Node, after time.Time) {
	t.Helper()
	token := getToken(n.Secret())
	harness.WaitUntil(t, "the token of "+n.Config.Name+" to be renewed", func() error {
		if secret := s.Workload.TokenSecret(t, token); secret != nil && getExpiry(t, secret).After(after) {
			return nil
		}
		if blocker := conditions.GetBlocker(&n.Refresh().Status); blocker.Reason == conditions.TokenRevoked {
			t.Fatalf("%s: %s", n.Config.Name, blocker.Message)
		}
		return fmt.Errorf("the conditions are %+v", n.Config.Status.Conditions)
	})
	mustAuthenticate(t, s, token)
}

func getExpiry(t *testing.T, token *corev1.Secret) time.Time {
	t.Helper()
	expiry, err := time.Parse(time.RFC3339, string(token.Data["expiration"]))
	harness.Must(t, err)
	return expiry
}

// pauseWatcher keeps bootstream from starting any reconcile while change runs.
func pauseWatcher(watcher *harness.Process, change func()) {
	watcher.Signal(syscall.SIGSTOP)
	defer watcher.Signal(syscall.SIGCONT)
	change()
}

// restoreTTL leaves the tokens far from their expiry when they are renewed after a restore.
const restoreTTL = 40 * time.Second

var restoreTTLFlag = fmt.Sprint("--bootstrap-token-ttl=", restoreTTL)

func TestTokensThatABackupToolRecreatesAreKept(t *testing.T) {
	runInBothDeployments(t, func(t *testing.T, start startFunc) {
		s := newSandbox(t)
		watcher := start(s, restoreTTLFlag)
		cluster := s.Cluster(initialized)
		pool := cluster.Pool()
		pool.WaitReady()
		workers := createWorkers(cluster, 6)

		pauseWatcher(watcher, func() {
			for index, n := range append(workers, pool) {
				token := s.Workload.TokenSecret(t, getToken(n.Secret()))
				harness.Must(t, s.Workload.Client.Delete(t.Context(), token))
				token.UID, token.ResourceVersion = "", ""
				if index%2 == 1 {
					token.Annotations = nil
				}
				harness.Must(t, s.Workload.Client.Create(t.Context(), token))
			}
		})
		recreatedAt, poolToken := time.Now(), getToken(pool.Secret())
		for _, worker := range workers {
			waitForRenewal(t, s, worker, recreatedAt.Add(restoreTTL+time.Second))
		}
		waitUntil(t, "the pool's renewal", func() bool {
			current := s.Workload.TokenSecret(t, poolToken)
			return current == nil || current.UID == getRecord(t, pool).Token.UID
		})
		mustAuthenticate(t, s, poolToken)
	})
}

func TestTokensLostInAnEtcdRestoreAreCreatedAgainButRevokedOnesAreNot(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t).WithNewWorkload(t)
	// Each cluster has a sandbox of its own, and one restore of the workload server hits all.
	run, services, restricted, caughtUp := env.Sandbox(t), env.Sandbox(t), env.Sandbox(t), env.Sandbox(t)
	restricted.WorkloadUser = env.Workload.NewUser(t, "documented-permissions")
	restricted.WorkloadUser.Grant(t, "",
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"create", "get", "update", "delete"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list"}})
	const ttl = 80 * time.Second
	ttlFlag := fmt.Sprint("--bootstrap-token-ttl=", ttl)
	run.StartBootstream(ttlFlag)
	services.StartServices(harness.StartNATS(t, 1), ttlFlag)
	restricted.StartBootstream(ttlFlag)
	caughtUp.StartBootstream(ttlFlag)

	revoked := run.Cluster(initialized).Worker()
	revokedToken := getToken(revoked.WaitReady())
	revoke(t, run, revokedToken)
	restore := env.Workload.TakeSnapshot(t)

	// This cluster is paused until new writes have passed the revisions of its tokens.
	caughtUpCluster := caughtUp.Cluster(initialized)
	caughtUpWorkers := createWorkers(caughtUpCluster, 2)
	caughtUpCluster.SetPaused(true)
	const lostWrites = 150
	writeConfigMaps := func() {
		for range lostWrites {
			configMap := &corev1.ConfigMap{Namespace: metav1.NamespaceDefault, GenerateName: "write-"}
			harness.Must(t, env.Workload.Client.Create(t.Context(), configMap))
		}
	}
	writeConfigMaps()
	workers := map[*harness.Sandbox][]*harness.Node{}
	for _, s := range []*harness.Sandbox{run, services, restricted} {
		workers[s] = createWorkers(s.Cluster(initialized), 5)
	}

	restore()
	for s, nodes := range workers {
		for _, worker := range nodes {
			waitForRenewal(t, s, worker, time.Now())
		}
	}
	writeConfigMaps()
	caughtUpCluster.SetPaused(false)
	for _, worker := range caughtUpWorkers {
		waitForRenewal(t, caughtUp, worker, time.Now())
	}
	waitBlocked(t, revoked, conditions.TokenRevoked)
	if env.Workload.TokenSecret(t, revokedToken) != nil {
		t.Error("the revoked token was created again")
	}
}

func TestARestoreOfTheManagementClusterStopsNoWorkAndRepeatsNoToken(t *testing.T) {
	t.Parallel()
	env := harness.NewEnv(t, harness.EnvOptions{NoAudit: true})
	run, services := env.Sandbox(t), env.Sandbox(t)
	run.StartBootstream()
	services.StartServices(harness.StartNATS(t, 1))
	type deployment struct {
		*harness.Sandbox
		cluster       *harness.Cluster
		pool          *harness.Node
		checksum      string
		revokedTokens []string
	}
	deployments := []*deployment{{Sandbox: run}, {Sandbox: services}}
	for _, d := range deployments {
		d.cluster = d.Cluster(initialized)
		d.pool = d.cluster.Pool()
		d.revokedTokens = []string{getToken(d.pool.WaitReady())}
		d.checksum = waitForPoolAnnotations(t, d.Sandbox, d.pool)[annotation.ConfigChecksum]
	}
	restore := env.Management.TakeSnapshot(t)
	for _, d := range deployments {
		terminal := d.As(t, env.Management.Admin)
		terminal.Output("rotate", d.pool.Pool.Name)
		d.revokedTokens = append(d.revokedTokens, getToken(d.pool.Secret()))
		terminal.Output("rotate", d.pool.Pool.Name, "--revoke")
	}

	restore()
	harness.WaitUntil(t, "custom resources to be served", func() error { return run.Client.List(t.Context(), &clusterv1.ClusterList{}) })
	for _, d := range deployments {
		// The restored Secret names a revoked token, which is replaced without a request.
		tokens := []string{waitNewToken(t, d.pool, d.revokedTokens[0])}
		d.As(t, env.Management.Admin).Output("rotate", d.pool.Pool.Name)
		for _, token := range append(tokens, getToken(d.pool.Secret())) {
			mustAuthenticate(t, d.Sandbox, token)
		}
		for _, token := range d.revokedTokens {
			if env.Workload.Authenticates(t, token) {
				t.Errorf("revoked token %s authenticates", token[:6])
			}
		}
		if checksum := waitForPoolAnnotations(t, d.Sandbox, d.pool)[annotation.ConfigChecksum]; checksum != d.checksum {
			t.Errorf("config-checksum changed from %s to %s", d.checksum, checksum)
		}
		d.cluster.Worker().WaitReady()
	}
}

func TestARestoredRecordDoesNotReviveARevokedTokenThatIsPastItsExpiry(t *testing.T) {
	s := newSandbox(t)
	bootstream := s.StartBootstream(shortTTL)
	cluster := s.Cluster(initialized)
	pool, worker := cluster.Pool(), cluster.Worker()
	backups := map[*harness.Node]*corev1.Secret{pool: pool.WaitReady(), worker: worker.WaitReady()}
	status := worker.Config.Status
	s.As(t, s.Management.Admin).Output("rotate", pool.Pool.Name, "--revoke")
	waitFreshToken(t, worker)
	revoke(t, s, getToken(backups[worker]))
	waitBlocked(t, worker, conditions.TokenRevoked)
	bootstream.Kill()

	s.Update(pool.Config, func() { delete(pool.Config.Annotations, annotation.Rotate) })
	s.UpdateStatus(worker.Config, func() { worker.Config.Status = status })
	for n, backup := range backups {
		rec := record.Parse(backup.Annotations)
		rec.Token.Expires = time.Now().Add(-time.Hour)
		annotations, err := rec.Annotations()
		harness.Must(t, err)
		secret := n.Secret()
		s.Update(secret, func() { secret.Data, secret.Annotations = backup.Data, annotations })
	}

	bootstream.Restart()
	mustAuthenticate(t, s, waitNewToken(t, pool, getToken(backups[pool])))
	waitBlocked(t, worker, conditions.TokenRevoked)
	for n, backup := range backups {
		if s.Workload.TokenSecret(t, getToken(backup)) != nil {
			t.Errorf("the revoked token of %s was created again", n.Config.Name)
		}
	}
}
