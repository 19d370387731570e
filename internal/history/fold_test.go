package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
)

var epoch = time.Date(2026, 3, 3, 9, 0, 0, 0, time.UTC)

func newPoolSnapshot(spec string) *snapshot.Snapshot {
	return &snapshot.Snapshot{
		Config:  snapshot.Config{Name: "pool", Version: snapshot.Version{UID: "uid"}, Spec: snapshot.Spec(spec)},
		Owner:   &owner.Owner{Kind: "MachinePool", Name: "pool", Pool: true, Version: "v1.34.3"},
		Cluster: &snapshot.Cluster{Name: "prod", Endpoint: "api.example:6443"},
	}
}

// newReconcileMessages returns the logged messages of a reconcile that updated the Secret.
func newReconcileMessages(minute int, session string, number uint64, spec string) []events.Logged {
	reconcile := events.Reconcile{Session: session, Number: number, ObservedAt: epoch.Add(time.Duration(minute) * time.Minute)}
	return []events.Logged{
		{Sequence: uint64(10*minute + 1), Observed: &events.Observed{Reconcile: reconcile, Config: newPoolSnapshot(spec)}},
		{Sequence: uint64(10*minute + 2), Outcome: &events.Outcome{
			Reconcile: reconcile, Action: decision.Update, Result: events.Applied, Effects: []events.Effect{events.SecretUpdated},
		}},
	}
}

func newNoteMessage(minute int, session string, number uint64) []events.Logged {
	return []events.Logged{{Note: &events.Note{Reconcile: *newReconcileMessages(minute, session, number, "")[0].GetReconcile(), Milestone: events.NodeJoined}}}
}

func foldMessages(parts ...[]events.Logged) []Event {
	return Fold("pool", slices.Concat(parts...), epoch.Add(time.Hour))
}

func TestMissingMessagesProduceGap(t *testing.T) {
	first, second := newReconcileMessages(1, "a", 1, ""), newReconcileMessages(2, "a", 2, "")
	served := newReconcileMessages(1, "a", 1, "")
	served[0].Observed.Config.Config.Status.Conditions = []metav1.Condition{{Type: "Ready"}}
	encrypted := []events.Logged{{Stored: epoch, Unreadable: keyring.ErrUnknownKey}}
	stale := []events.Logged{{Outcome: &events.Outcome{Reconcile: *first[0].GetReconcile(), Result: events.Stale}}}

	for description, c := range map[string]struct {
		actual                 []Event
		types, expectedMessage string
	}{
		"a whole log has none":                   {foldMessages(first, second, newNoteMessage(3, "a", 2)), "Observed Applied Applied Joined", ""},
		"a second delivery is no second pass":    {foldMessages(first[:1], stale, first[1:], stale), "Observed Applied", ""},
		"a pass may still be running":            {foldMessages(newReconcileMessages(60, "a", 1, "")[:1]), "Observed Running", ""},
		"retention took the start":               {foldMessages(newReconcileMessages(1, "a", 4, "")), "Gap Observed Applied", "lacks 3 passes"},
		"a pass between two is missing":          {foldMessages(first, newReconcileMessages(3, "a", 3, "")), "Observed Applied Gap Applied", "lacks 1 pass "},
		"the pass before a milestone is missing": {foldMessages(first, newNoteMessage(3, "a", 2)), "Observed Applied Gap Joined", "lacks 1 pass "},
		"an outcome was lost":                    {foldMessages(first[:1], second), "Observed Gap Applied", "no outcome"},
		"the leader changed":                     {foldMessages(first, newReconcileMessages(2, "b", 1, "")), "Observed Applied Gap Applied", "another took over"},
		"an earlier term is gone":                {foldMessages(served), "Gap Observed Applied", "does not reach back"},
		"only a milestone is left":               {foldMessages(newNoteMessage(1, "b", 0)), "Gap Joined", "does not reach back"},
		"the key is gone":                        {foldMessages(encrypted, encrypted, second), "Gap Observed Applied", "2 messages"},
	} {
		t.Run(description, func(t *testing.T) {
			var types, gaps []string
			for _, e := range c.actual {
				if types = append(types, string(e.Type)); e.Type == Gap {
					gaps = append(gaps, e.Message)
				}
			}
			if strings.Join(types, " ") != c.types || !strings.Contains(fmt.Sprint(gaps), c.expectedMessage) {
				t.Errorf("got %v, which says %q; expected %s, which says %q", types, gaps, c.types, c.expectedMessage)
			}
		})
	}
}

func TestEveryEarlierReconcileIsShownOrCountedAsMissing(t *testing.T) {
	const reconciles = 20
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		log := newReconcileMessages(reconciles, "a", reconciles, "")
		for n := 1; n < reconciles; n++ {
			for _, logged := range newReconcileMessages(n, "a", uint64(n), "") {
				log = append(log, slices.Repeat([]events.Logged{logged}, random.IntN(3))...)
			}
		}
		random.Shuffle(len(log), func(i, j int) { log[i], log[j] = log[j], log[i] })

		total := 0
		for _, e := range foldMessages(log) {
			var missingCount int
			if _, err := fmt.Sscanf(e.Message, "The log lacks %d", &missingCount); err == nil {
				total += missingCount
			} else if e.ID != 0 {
				total++
			}
		}
		if total != reconciles {
			t.Fatalf("seed %d accounts for %d passes of %d", seed, total, reconciles)
		}
	}
}

func TestChangesNameFieldsAndQuoteOnlyWhatIsPublic(t *testing.T) {
	a := newPoolSnapshot(`{"files":[{"path":"/a","content":"one"}],"users":[{"name":"ops","passwd":"two"}],"verbosity":1}`)
	b := newPoolSnapshot(`{"files":[{"path":"/a","content":"three"},{"path":"/b"}],"ntp":{"enabled":true},"verbosity":1}`)
	b.Owner.Version = "v1.35.0"
	b.Config.Annotations = map[string]string{"x": "four"}
	source := payload.Source{Kind: payload.Secret, Name: "cloud"}
	a.Sources = []snapshot.Source{{Source: source}}
	b.Sources = []snapshot.Source{{Source: source, Version: snapshot.Version{UID: "uid", ResourceVersion: "7"}}}

	const expected = "[spec.files[0].content spec.files[1] spec.ntp.enabled spec.users[0] metadata.annotations[x] " +
		"MachinePool version: v1.34.3 -> v1.35.0 Secret cloud: absent -> version 7]"
	if actual := fmt.Sprint(diffSnapshots(a, b)); actual != expected {
		t.Errorf("got  %s\nexpected %s", actual, expected)
	}
}

func TestReplayAtTimeSelectsDataPublishedThen(t *testing.T) {
	command := func(text string) string { return `{"preKubeadmCommands":["` + text + `"]}` }
	// A pool that cannot be rendered gets a new token in its last good data.
	broken := newReconcileMessages(3, "a", 3, command("broken"))
	broken[1].Outcome.Action, broken[1].Outcome.Report.Blocker = decision.RotateToken, conditions.NewCause(conditions.InvalidSpec, "bad")
	timeline := Timeline{Events: foldMessages(newReconcileMessages(1, "a", 1, command("one")), newReconcileMessages(2, "a", 2, command("two")), broken, newNoteMessage(9, "a", 5))}

	for point, expected := range map[string]struct {
		command string
		caveats int
	}{
		"2026-03-03T09:01:59Z": {"one", 0}, "2026-03-03T10:02:00+01:00": {"two", 0}, "2026-03-03T09:04:00Z": {"two", 1},
		"11": {"one", 0}, "31": {"broken", 1}, Latest: {"two", 1},
	} {
		replay, err := timeline.Replay(point, "", newTestMask(t, "team"))
		if err != nil {
			t.Fatalf("at %s: %v", point, err)
		}
		if !strings.Contains(replay.At.Payload, expected.command) || len(replay.At.Caveats) != expected.caveats {
			t.Errorf("at %s got event %d with the caveats %q, expected %+v", point, replay.At.Event, replay.At.Caveats, expected)
		}
	}
}

func TestRetriedChangeIsReplayableAfterRetrySnapshotIsDropped(t *testing.T) {
	const spec = `{"preKubeadmCommands":["edited"]}`
	failed, retry := newReconcileMessages(1, "a", 1, spec), newReconcileMessages(2, "a", 2, spec)[1:]
	failed[1].Outcome.Result, failed[1].Outcome.Effects = events.Stale, nil
	retry[0].Outcome.Reconcile.Routine = true
	timeline := Timeline{Events: foldMessages(failed, retry)}
	replay, err := timeline.Replay(Latest, "", newTestMask(t, "team"))
	if err != nil || !strings.Contains(replay.At.Payload, "edited") || len(replay.At.Caveats) > 0 {
		t.Errorf("got %+v and %v", replay, err)
	}
}

func TestFallbackRetryIsNotReplayedWithEarlierInputs(t *testing.T) {
	precedingCount, fallback := newReconcileMessages(1, "a", 1, `{"preKubeadmCommands":["earlier"]}`), newReconcileMessages(3, "a", 3, "{}")[1:]
	fallback[0].Outcome.Reconcile.Routine, fallback[0].Outcome.Reconcile.BypassStreams = true, true
	if events := foldMessages(precedingCount, fallback); events[len(events)-1].entry.snapshot != nil {
		t.Error("it has a snapshot")
	}
}
