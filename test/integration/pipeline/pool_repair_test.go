package pipeline_test

import (
	"maps"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestAPoolsAlteredSecretIsRepaired(t *testing.T) {
	runInBothDeployments(t, func(t *testing.T, start startFunc) {
		s := newSandbox(t)
		start(s)
		cluster := s.Cluster(initialized)
		for name, alter := range map[string]func(secret, earlier *corev1.Secret){
			"value removed":  func(secret, _ *corev1.Secret) { delete(secret.Data, "value") },
			"format removed": func(secret, _ *corev1.Secret) { delete(secret.Data, "format") },
			"format changed": func(secret, _ *corev1.Secret) { secret.Data["format"] = []byte("ignition") },
			"label removed":  func(secret, _ *corev1.Secret) { secret.Labels = nil },
			"value set back": func(secret, earlier *corev1.Secret) { secret.Data = earlier.Data },
			"Secret set back": func(secret, earlier *corev1.Secret) {
				secret.Data, secret.Annotations = earlier.Data, earlier.Annotations
			},
		} {
			pool := cluster.Pool(withCommand("echo first"))
			earlier := pool.WaitReady()
			s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo second").Spec })
			waitData(t, pool, "echo second")
			s.As(t, s.Management.Admin).Output("rotate", pool.Pool.Name, "--revoke")
			checksum, expected := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum], pool.Secret()

			secret := pool.Secret()
			s.Update(secret, func() { alter(secret, earlier) })
			waitUntil(t, "the repair after: "+name, func() bool {
				current := pool.Secret()
				return reflect.DeepEqual(current.Data, expected.Data) && maps.Equal(current.Labels, expected.Labels)
			})
			if current := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum]; current != checksum {
				t.Errorf("%s: config-checksum changed", name)
			}
			mustAuthenticate(t, s, getToken(pool.WaitReady()))
		}
	})
}

func TestRepairsOfASecretThatKeepsBeingAlteredBackOff(t *testing.T) {
	s := startSandbox(t)
	pool := s.Cluster(initialized).Pool()
	expected := getData(pool.WaitReady())
	var writeCount atomic.Int32
	uninstall := installSecretWebhook(t, s, func(secret *corev1.Secret) {
		writeCount.Add(1)
		secret.Data["value"] = []byte("altered")
	})
	secret := pool.Secret()
	s.Update(secret, func() {})
	waitBlocked(t, pool, "DataSecretAltered", pool.Config.Name)

	// The test's write, two repairs at once, and then one after 1, 2 and 4 seconds.
	assertConsistently(t, 5*time.Second, "the repairs to back off, and the config to stay blocked", func() bool {
		return writeCount.Load() <= 6 && !harness.IsReady(pool.Refresh())
	})
	uninstall()
	waitUntil(t, "the repair", func() bool { return getData(pool.Secret()) == expected })
	pool.WaitReady()
}

func TestAnEarlierCopyOfTheSecretDoesNotRollThePool(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	for _, recreate := range []bool{false, true} {
		pool := cluster.Pool(withCommand("echo first"))
		earlier := pool.WaitReady()
		s.Update(pool.Config, func() { pool.Config.Spec = withCommand("echo second").Spec })
		waitData(t, pool, "echo second")
		checksum := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum]
		// While the config cannot be rendered, the earlier copy stays.
		s.Update(pool.Config, func() { pool.Config.Spec = withFileFrom("absent", "text").Spec })
		waitBlocked(t, pool, "MissingSource")

		if secret := pool.Secret(); recreate {
			s.Delete(secret)
			earlier.UID, earlier.ResourceVersion = "", ""
			s.Create(earlier)
		} else {
			s.Update(secret, func() { secret.Data, secret.Annotations = earlier.Data, earlier.Annotations })
		}
		assertConsistently(t, quietPeriod, "config-checksum to stay", func() bool { return waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum] == checksum })
	}
}

func TestRevokeCoversEarlierTokensAfterTheAnnotationsWereRemoved(t *testing.T) {
	s := startSandbox(t)
	terminal, pool := s.As(t, s.Management.Admin), s.Cluster(initialized).Pool()
	first := getToken(pool.WaitReady())
	terminal.Output("rotate", pool.Pool.Name)
	waitUntilIdle(t, s)
	secret := pool.Secret()
	s.Update(secret, func() { secret.Annotations = nil })
	waitUntil(t, "the record to be written again", func() bool { return record.Parse(pool.Secret().Annotations) != nil })

	terminal.Output("rotate", pool.Pool.Name, "--revoke")
	if s.Workload.Authenticates(t, first) {
		t.Error("the superseded token still authenticates")
	}
}

func TestAnEditDoesNotPublishADeletedToken(t *testing.T) {
	runInBothDeployments(t, func(t *testing.T, start startFunc) {
		s := newSandbox(t)
		start(s)
		cluster := s.Cluster(initialized)
		valid, unrenderable := cluster.Pool(), cluster.Pool()
		revoked := map[*harness.Node]string{}
		for pool, edit := range map[*harness.Node]harness.NodeOptions{valid: withCommand("echo edited"), unrenderable: withFileFrom("absent", "text")} {
			revoked[pool] = getToken(pool.WaitReady())
			revoke(t, s, revoked[pool])
			s.Update(pool.Config, func() { pool.Config.Spec = edit.Spec })
		}
		mustAuthenticate(t, s, getToken(waitData(t, valid, "echo edited")))
		mustAuthenticate(t, s, waitNewToken(t, unrenderable, revoked[unrenderable]))
		waitBlocked(t, unrenderable, "MissingSource", "last good data")
	})
}

func TestNoPublishedDigestLetsAReaderTestAGuess(t *testing.T) {
	s := startSandbox(t)
	cluster := s.Cluster(initialized)
	var options harness.NodeOptions
	options.Spec.JoinConfiguration.Discovery.File.KubeConfigPath = "/etc/discovery.conf"
	// All three have the same data, with no token that would make it hard to guess.
	pool, otherPool, worker := cluster.Pool(options), cluster.Pool(options), cluster.Worker(options)
	value := pool.WaitReady().Data["value"]
	if getData(otherPool.WaitReady()) != string(value) || getData(worker.WaitReady()) != string(value) {
		t.Fatal("the payloads differ")
	}
	announced, otherAnnounced := waitForPoolAnnotations(t, s, pool), waitForPoolAnnotations(t, s, otherPool)
	unkeyedChecksum, err := payload.Checksum(value, "")
	harness.Must(t, err)
	for name, unkeyed := range map[string]string{annotation.ConfigChecksum: unkeyedChecksum, annotation.DataRevision: record.Digest(value)} {
		if announced[name] == unkeyed || announced[name] == otherAnnounced[name] {
			t.Errorf("%s can be computed from a guess, or compared with another pool's", name)
		}
	}
	if conditions.GetPublished(&worker.Config.Status).Digest == record.Digest(value) {
		t.Error("the DataPublished condition can be computed from a guess")
	}
}

func TestAnotherInstallationKeyRollsNoPool(t *testing.T) {
	s := startSandbox(t)
	source := newSecret("source", "text", "content")
	s.Create(source)
	pool := s.Cluster(initialized).Pool(withFileFrom("source", "text"))
	pool.WaitReady()
	checksum := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum]

	key := newSecret(keyring.SecretName)
	s.Update(key, func() { key.Data = keyring.NewSecret(s.Namespace).Data })
	s.As(t, s.Management.Admin).Output("rotate", pool.Pool.Name)
	idempotencyKey := pool.Secret().Annotations[annotation.IdempotencyKey]
	s.Update(source, func() { source.Labels = map[string]string{"unrelated": "change"} })
	waitUntil(t, "the source to be read again", func() bool { return pool.Secret().Annotations[annotation.IdempotencyKey] != idempotencyKey })

	if current := waitForPoolAnnotations(t, s, pool)[annotation.ConfigChecksum]; current != checksum || pool.Secret().Annotations[annotation.ConfigChecksum] != checksum {
		t.Errorf("config-checksum changed from %s to %s", checksum, current)
	}
}
