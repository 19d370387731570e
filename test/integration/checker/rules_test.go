package checker_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	initData = "kind: InitConfiguration"
	// shortLifetime is a lifetime that ends within a test, and expiryWait exceeds it plus the grace period.
	shortLifetime = 2 * time.Second
	expiryWait    = 5 * time.Second
)

var histories = map[string]struct {
	play   func(*provider)
	breaks checker.Rule
}{
	"a second Machine gets init data": {breaks: checker.OneInit, play: func(p *provider) {
		first := p.cluster.ControlPlane()
		p.publish(first, initData)
		p.Delete(first.Secret())
		p.publish(p.cluster.ControlPlane(), initData)
	}},
	"a second Machine gets init data once the first is gone": {play: func(p *provider) {
		first := p.cluster.ControlPlane()
		p.publish(first, initData)
		p.Delete(first.Machine)
		p.publish(p.cluster.ControlPlane(), initData)
	}},
	"init data comes after initialization": {breaks: checker.OneInit, play: func(p *provider) {
		p.cluster.Initialize()
		p.publish(p.cluster.ControlPlane(), initData)
	}},
	"a deleted Secret comes back with other data": {breaks: checker.DataNeverChanges, play: func(p *provider) {
		n, token := p.serve(p.cluster.Worker(), time.Hour)
		p.Delete(n.Secret())
		p.publish(n, formatPayload(token)+"more")
	}},
	"a pool goes back to an earlier edit": {breaks: checker.PoolNeverGoesBack, play: func(p *provider) {
		n := p.cluster.Pool()
		p.publish(n, checker.Stamp("spec", 2)+" "+checker.Stamp("file", 1))
		p.publish(n, checker.Stamp("spec", 1)+" "+checker.Stamp("file", 2))
	}},
	"a pool goes back to an earlier token": {breaks: checker.PoolNeverGoesBack, play: func(p *provider) {
		n, first := p.serve(p.cluster.Pool(), time.Hour)
		p.serve(n, time.Hour)
		p.publish(n, formatPayload(first))
	}},
	"a Secret names a token that does not exist": {breaks: checker.TokenBeforeSecret, play: func(p *provider) {
		p.publish(p.cluster.Worker(), formatPayload(newToken("", time.Hour)))
	}},
	"Ready comes before the Secret": {breaks: checker.SecretBeforeReady, play: func(p *provider) {
		n := p.cluster.Worker()
		p.report(n, "", "")
		p.publish(n, "data")
	}},
	"a superseded token is deleted within its overlap": {breaks: checker.TokensAuthenticate, play: func(p *provider) {
		n, first := p.serve(p.cluster.Pool(), time.Hour)
		p.serve(n, time.Hour)
		p.remove(first)
	}},
	"a token lapses": {breaks: checker.TokensAuthenticate, play: func(p *provider) {
		_, token := p.serve(p.cluster.Worker(), shortLifetime)
		p.Violations() // It catches up.
		time.Sleep(expiryWait)
		p.extend(token, time.Hour)
	}},
	"a token lapses in an outage": {play: func(p *provider) {
		defer p.Outage(p.Namespace)()
		p.serve(p.cluster.Worker(), shortLifetime)
		time.Sleep(expiryWait)
	}},
	"a token lapses in a pause": {play: func(p *provider) {
		p.cluster.SetPaused(true)
		p.serve(p.cluster.Worker(), shortLifetime)
		time.Sleep(expiryWait)
	}},
	"a token lasts too long": {breaks: checker.NoSurplusToken, play: func(p *provider) {
		p.token(p.cluster.Worker(), 2*time.Hour)
	}},
	"a joined Machine's token is kept up": {breaks: checker.NoSurplusToken, play: func(p *provider) {
		n, token := p.serve(p.cluster.Worker(), time.Hour)
		n.Join()
		p.WaitConverged(p.Namespace)
		time.Sleep(expiryWait)
		p.extend(token, time.Hour)
	}},
	"a revoked token comes back and is extended": {breaks: checker.RevocationHolds, play: func(p *provider) {
		_, token := p.serve(p.cluster.Worker(), time.Hour/2)
		p.WaitConverged(p.Namespace)
		p.ExpectRevocation(string(token.Data["token-id"]))
		p.remove(token)
		token.ResourceVersion = ""
		harness.Must(p.t, p.Workload.Client.Create(p.t.Context(), token))
		p.extend(token, time.Hour)
	}},
	"a revocation is made up": {breaks: checker.TokensAuthenticate, play: func(p *provider) {
		n, _ := p.serve(p.cluster.Worker(), time.Hour)
		p.report(n, "TokenRevoked", "")
	}},
	"a foreign Secret is overwritten": {breaks: checker.ForeignUntouched, play: func(p *provider) {
		n := p.cluster.Worker()
		p.Create(&corev1.Secret{Name: n.Config.Name})
		p.publish(n, "data")
	}},
	"a config gets no status while another namespace has an outage": {breaks: checker.NoStarvation, play: func(p *provider) {
		defer p.Outage("another")()
		p.cluster.Worker()
		p.Violations() // It catches up.
		time.Sleep(2 * expiryWait)
	}},
	"a rotation changes the checksum": {breaks: checker.OnlyInputsRoll, play: func(p *provider) {
		n := p.cluster.Pool()
		p.publishWithChecksum(n, formatPayload(p.token(n, time.Hour)), "a")
		p.publishWithChecksum(n, formatPayload(p.token(n, time.Hour)), "b")
	}},
	"a pool's checksum goes back and forth": {breaks: checker.OnlyInputsRoll, play: func(p *provider) {
		n := p.cluster.Pool()
		p.publishWithChecksum(n, "first", "a")
		p.publishWithChecksum(n, "second", "b")
		p.annotatePool(n, "b", "a", "b")
	}},
	"a pool's checksum follows an edit and its reversal": {play: func(p *provider) {
		n := p.cluster.Pool()
		for _, value := range []string{"a", "b", "a"} {
			p.publishWithChecksum(n, value, value)
			p.annotatePool(n, value)
		}
	}},
	"rotate reports a new token too early": {breaks: checker.NoFalseAllClear, play: func(p *provider) {
		n, _ := p.serve(p.cluster.Pool(), time.Hour)
		p.Rotated(n.Config, harness.TokenIn(n.Secret().Data["value"]), false)
		p.serve(n, time.Hour)
	}},
	"rotate reports a revocation that left the token": {breaks: checker.NoFalseAllClear, play: func(p *provider) {
		n, _ := p.serve(p.cluster.Pool(), time.Hour)
		oldToken := harness.TokenIn(n.Secret().Data["value"])
		p.serve(n, time.Hour)
		p.Rotated(n.Config, oldToken, true)
	}},
	"a condition quotes a token": {breaks: checker.NoTokenInStatus, play: func(p *provider) {
		n, token := p.serve(p.cluster.Worker(), time.Hour)
		p.report(n, "RequestFailed", formatPayload(token))
	}},
}

func TestEachRuleDetectsItsViolation(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	c := checker.Start(t, env, timing)
	for sentence, history := range histories {
		t.Run(sentence, func(t *testing.T) {
			t.Parallel()
			p := newProvider(t, env, c)
			history.play(p)
			if history.breaks != checker.NoStarvation {
				// Most histories write no status, which a slow machine would turn into that violation.
				p.ignored = checker.NoStarvation
			}
			var expected []checker.Rule
			if history.breaks != "" {
				expected = append(expected, history.breaks)
			}
			if actual := p.listViolatedRules(); !slices.Equal(actual, expected) {
				t.Errorf("it found %q, not %q", actual, expected)
			}
		})
	}
}

func TestUnconvergedStatesAreReported(t *testing.T) {
	t.Parallel()
	env := harness.Shared(t)
	c := checker.Start(t, env, timing)
	for complaint, play := range map[string]func(*provider){
		"has no data":  func(p *provider) { p.cluster.Worker() },
		"is not Ready": func(p *provider) { p.publish(p.cluster.Worker(), "data") },
		"is not valid": func(p *provider) { p.serve(p.cluster.Worker(), -time.Minute) },
		"has data from": func(p *provider) {
			spec := bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{checker.Stamp("spec", 1)}}
			p.serve(p.cluster.Pool(harness.NodeOptions{Spec: spec}), time.Hour)
		},
		"has not got its Secret back": func(p *provider) {
			n, _ := p.serve(p.cluster.Worker(), time.Hour)
			p.Delete(n.Secret())
		},
		"has a token left from before": func(p *provider) {
			n, _ := p.serve(p.cluster.Pool(), time.Hour)
			p.Update(n.Config, func() { n.Config.Annotations = map[string]string{"bootstream.cluster.x-k8s.io/rotate": "now,revoke"} })
			p.serve(n, time.Hour)
		},
		"though its Machine is deleted": func(p *provider) {
			n, _ := p.serve(p.cluster.Worker(), time.Hour)
			p.Delete(n.Machine)
		},
	} {
		t.Run("a config that "+complaint, func(t *testing.T) {
			t.Parallel()
			p := newProvider(t, env, c)
			p.cluster.Initialize()
			play(p)
			p.Violations() // It catches up.
			if err := p.CheckConverged(p.Namespace); err == nil || !strings.Contains(err.Error(), complaint) {
				t.Errorf("it says %v", err)
			}
		})
	}
}
