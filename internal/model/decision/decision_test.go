package decision_test

import (
	"testing"
	"time"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/decision"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/model/token"
)

const ttl = 15 * time.Minute

type edit = func(*snapshot.Snapshot)

// newWorker is a worker Machine of a running cluster, a minute old and without data, with edits applied.
func newWorker(edits ...edit) *snapshot.Snapshot {
	now := time.Unix(1_800_000_000, 0)
	s := &snapshot.Snapshot{
		Time: now, Tokens: token.Settings{TTL: ttl, Overlap: 2 * ttl, Policy: annotation.PolicyRotate},
		Config: snapshot.Config{Name: "config", Version: snapshot.Version{UID: "uid"}, Generation: 1, Created: now.Add(-time.Minute), Annotations: map[string]string{}},
		Owner:  &owner.Owner{Kind: "Machine", Name: "machine", ClusterName: "cluster", Version: "v1.34.0"},
		Cluster: &snapshot.Cluster{
			Name: "cluster", InfrastructureProvisioned: true, ControlPlaneInitialized: true,
		},
	}
	for _, apply := range edits {
		apply(s)
	}
	return s
}

func pool(s *snapshot.Snapshot)          { s.Owner.Pool = true }
func controlPlane(s *snapshot.Snapshot)  { s.Owner.ControlPlane = true }
func uninitialized(s *snapshot.Snapshot) { s.Cluster.ControlPlaneInitialized = false }
func joined(s *snapshot.Snapshot)        { s.Owner.Joined = true }
func deleted(s *snapshot.Snapshot)       { s.Owner.Deleting = true }
func paused(s *snapshot.Snapshot)        { s.Cluster.Paused = true }
func inUse(s *snapshot.Snapshot)         { s.Owner.DataSecretName = "config" }
func edited(s *snapshot.Snapshot)        { s.Config.Spec = `{"verbosity":1}` }
func secretDeleted(s *snapshot.Snapshot) { s.DataSecret = nil }
func fromUpstream(s *snapshot.Snapshot)  { s.DataSecret.Record = nil }
func ownerless(s *snapshot.Snapshot)     { s.DataSecret.Controller = snapshot.Controller{} }
func newUID(s *snapshot.Snapshot)        { s.Config.Version.UID = "restored" }
func revoked(s *snapshot.Snapshot)       { s.DataSecret.Record.Token.State = record.Revoked }
func recordLags(s *snapshot.Snapshot)    { s.DataSecret.Record.Token.State = "" }
func tokenDue(s *snapshot.Snapshot)      { s.Time = s.Schedule().GetRenewalTime(s.Record().Token.Expires) }
func tokenExpired(s *snapshot.Snapshot)  { s.Time = s.Record().Token.Expires }

func unowned(s *snapshot.Snapshot) {
	s.Owner, s.Cluster, s.Unresolved = nil, nil, conditions.NewCause(conditions.WaitingForOwner, "none")
}

// reportedByAnotherLeader gives the status that a leader writes which has never seen the owner.
func reportedByAnotherLeader(s *snapshot.Snapshot) {
	s.Config.Status = newWorker(unowned, reported).Config.Status
}

func annotated(name, value string) edit {
	return func(s *snapshot.Snapshot) { s.Config.Annotations[name] = value }
}

func published(s *snapshot.Snapshot) {
	s.DataSecret = &snapshot.DataSecret{
		ClusterName: "cluster", Controller: snapshot.Controller{Kind: "KubeadmConfig", Name: "config", UID: "uid"},
		Record: &record.Record{
			Config: "config", Role: s.Role(), Digest: "digest", IdempotencyKey: s.IdempotencyKey("abcdef"),
			Token: record.Token{ID: "abcdef", Expires: s.Schedule().GetExpiry(s.Time)},
		},
	}
	reported(s)
}

func reported(s *snapshot.Snapshot) {
	s.Config.Status, _ = decision.Decide(s).Report.Apply(&s.Config.Status, s.Config.Generation, s.Time)
}

func TestDecide(t *testing.T) {
	type result struct {
		action, fallback decision.Action
		blocker          conditions.Reason
		requeues         bool
	}
	rotateNow := annotated(annotation.Rotate, annotation.Rotation{At: time.Unix(1, 0)}.String())
	for name, test := range map[string]struct {
		edits    []edit
		expected result
	}{
		"a new worker is published":                       {nil, result{action: decision.Publish}},
		"a worker waits for the control plane":            {[]edit{uninitialized}, result{action: decision.Report, blocker: conditions.WaitingForControlPlane}},
		"a wait that is reported needs nothing more":      {[]edit{uninitialized, reported}, result{blocker: conditions.WaitingForControlPlane}},
		"the first control plane Machine does not wait":   {[]edit{controlPlane, uninitialized}, result{action: decision.Publish}},
		"an unowned config is reported":                   {[]edit{unowned}, result{action: decision.Report, blocker: conditions.WaitingForOwner}},
		"but not in its first five seconds":               {[]edit{unowned, func(s *snapshot.Snapshot) { s.Config.Created = s.Time.Add(-5 * time.Second) }}, result{requeues: true}},
		"a Machine that is being deleted gets no data":    {[]edit{deleted}, result{action: decision.Report, blocker: conditions.WaitingForOwner}},
		"which is not said again in other words":          {[]edit{deleted, reportedByAnotherLeader}, result{}},
		"a published Machine only waits for its renewal":  {[]edit{published, edited}, result{requeues: true}},
		"its token is extended when due":                  {[]edit{published, tokenDue}, result{action: decision.ExtendToken}},
		"and after it expired":                            {[]edit{published, tokenExpired}, result{action: decision.ExtendToken}},
		"but not in a pause":                              {[]edit{published, tokenDue, paused, reported}, result{}},
		"nor once it is revoked":                          {[]edit{published, tokenDue, revoked}, result{action: decision.Report, blocker: conditions.TokenRevoked}},
		"even if the Secret's cache lags":                 {[]edit{published, tokenDue, revoked, reported, recordLags}, result{blocker: conditions.TokenRevoked}},
		"a joined Machine needs nothing, ever":            {[]edit{published, tokenDue, joined}, result{}},
		"unless it asks to be scrubbed":                   {[]edit{published, joined, annotated(annotation.ScrubAfterJoin, "true")}, result{action: decision.Scrub}},
		"a deleted Machine's token is removed":            {[]edit{published, deleted}, result{action: decision.RemoveToken, requeues: true}},
		"but not as its cluster is moved away":            {[]edit{published, deleted, paused, reported}, result{}},
		"a deleted pool's token is left to expire":        {[]edit{pool, published, deleted}, result{}},
		"a Machine's deleted Secret is restored":          {[]edit{published, secretDeleted}, result{action: decision.Restore}},
		"a Secret that a restore has not reached is lost": {[]edit{controlPlane, uninitialized, inUse}, result{action: decision.Report, blocker: conditions.DataLost}},
		"a pool's deleted Secret is published again":      {[]edit{pool, published, inUse, secretDeleted}, result{action: decision.Publish}},
		"upstream's Secret is adopted":                    {[]edit{published, fromUpstream}, result{action: decision.Adopt}},
		"but a joined Machine's is left as it is":         {[]edit{published, fromUpstream, joined}, result{}},
		"a Secret that lost its owner is adopted":         {[]edit{published, ownerless, newUID}, result{action: decision.Adopt}},
		"so is one whose config was restored":             {[]edit{published, inUse, newUID}, result{action: decision.Adopt}},
		"but not a predecessor's":                         {[]edit{published, newUID}, result{action: decision.Report, blocker: conditions.ForeignSecret}},
		"nor one that nothing ties to the config":         {[]edit{published, ownerless, fromUpstream}, result{action: decision.Report, blocker: conditions.ForeignSecret}},
		"a pool follows an edit":                          {[]edit{pool, published, edited}, result{action: decision.Update, requeues: true}},
		"before it rotates":                               {[]edit{pool, published, edited, tokenDue}, result{action: decision.Update, fallback: decision.RotateToken, requeues: true}},
		"but never with a token that expired":             {[]edit{pool, published, edited, tokenExpired}, result{action: decision.RotateToken}},
		"a pool rotates though its cluster looks new":     {[]edit{pool, published, tokenDue, uninitialized}, result{action: decision.RotateToken, requeues: true}},
		"an extending pool rotates on request":            {[]edit{pool, annotated(annotation.TokenPolicy, "extend"), published, rotateNow}, result{action: decision.RotateToken, requeues: true}},
		"and once its token is revoked":                   {[]edit{pool, annotated(annotation.TokenPolicy, "extend"), published, revoked}, result{action: decision.RotateToken}},
	} {
		next := decision.Decide(newWorker(test.edits...))
		if actual := (result{next.Action, next.FallbackAction, next.Report.Blocker.Reason, !next.RequeueAt.IsZero()}); actual != test.expected {
			t.Errorf("%s: got %+v, expected %+v", name, actual, test.expected)
		}
	}
}

func TestFailedWritesRestoresAndAlterations(t *testing.T) {
	unsaved := func(s *snapshot.Snapshot) { s.DataSecret.Unsaved = true }
	altered := func(s *snapshot.Snapshot) { s.DataSecret.Altered = true }
	restored := func(s *snapshot.Snapshot) { s.Restore = snapshot.WorkloadRestored }
	overdue := func(s *snapshot.Snapshot) { s.DataSecret.Record.RotationOverdue = true }
	atDeadline := func(s *snapshot.Snapshot) { s.Time = s.Schedule().GetRenewalDeadline(s.Record().Token.Expires) }
	repaired := func(count int, age time.Duration) edit {
		return func(s *snapshot.Snapshot) { s.Repairs = snapshot.Repairs{Count: count, Last: s.Time.Add(-age)} }
	}
	type result struct {
		action           decision.Action
		renewOnFailure   bool
		blocker, warning conditions.Reason
	}
	for name, test := range map[string]struct {
		edits    []edit
		expected result
	}{
		"a failed adoption is retried":                    {[]edit{published, ownerless, unsaved}, result{action: decision.Adopt}},
		"a joined Machine needs no record":                {[]edit{published, joined, unsaved}, result{}},
		"a restored pool that is due rotates":             {[]edit{pool, published, tokenExpired, restored}, result{action: decision.RotateToken, renewOnFailure: true}},
		"renewal comes before that retry":                 {[]edit{published, ownerless, unsaved, tokenDue}, result{action: decision.ExtendToken}},
		"a rotation has no fallback at first":             {[]edit{pool, published, tokenDue}, result{action: decision.RotateToken}},
		"a rotation has a fallback from the deadline":     {[]edit{pool, published, atDeadline}, result{action: decision.RotateToken, renewOnFailure: true}},
		"an edit has a fallback from the deadline":        {[]edit{pool, published, edited, atDeadline}, result{action: decision.Update, renewOnFailure: true}},
		"a revoked token has no fallback":                 {[]edit{pool, published, revoked, atDeadline}, result{action: decision.RotateToken}},
		"a rotation is retried after the fallback":        {[]edit{pool, published, overdue}, result{action: decision.RotateToken}},
		"a Machine's token is checked after a restore":    {[]edit{published, restored}, result{action: decision.ExtendToken}},
		"a pool's token is checked after a restore":       {[]edit{pool, published, restored}, result{action: decision.ExtendToken}},
		"a joined Machine's token is not checked":         {[]edit{published, joined, restored}, result{}},
		"altered data is repaired":                        {[]edit{pool, published, altered, repaired(1, 0)}, result{action: decision.Update}},
		"the third repair waits":                          {[]edit{pool, published, altered, repaired(2, 0)}, result{action: decision.Report, blocker: conditions.DataAltered, warning: conditions.DataAltered}},
		"the backoff is at most a minute":                 {[]edit{pool, published, altered, repaired(99, time.Minute)}, result{action: decision.Update, warning: conditions.DataAltered}},
		"a series of repairs leaves a warning":            {[]edit{pool, published, repaired(3, time.Minute)}, result{action: decision.Report, warning: conditions.DataAltered}},
		"the warning clears after five unaltered minutes": {[]edit{pool, published, repaired(3, 5*time.Minute)}, result{}},
	} {
		next := decision.Decide(newWorker(test.edits...))
		if actual := (result{next.Action, next.RenewOnFailure, next.Report.Blocker.Reason, next.Report.Warning.Reason}); actual != test.expected {
			t.Errorf("%s: got %+v, expected %+v", name, actual, test.expected)
		}
	}
}

func TestPoolDataIsCurrentWhileARotationRequestIsPending(t *testing.T) {
	requested := annotated(annotation.Rotate, annotation.Rotation{At: time.Unix(1, 0)}.String())
	if !decision.HasCurrentPoolData(newWorker(pool, published, requested)) {
		t.Error("a pending request, which a pool without a token never serves, withholds the checksum")
	}
	if decision.HasCurrentPoolData(newWorker(pool, published, edited)) {
		t.Error("data from before an edit counts as current")
	}
}
