// Package events defines what the services exchange: the event types, their
// subjects and their encryption. Package bus is the NATS transport.
//
// A reconcile of one object consists of three events. The watcher publishes Observed to
// the log, a renderer publishes Rendered on the work queue, and a writer
// (or the renderer, if there is nothing to write) logs the Outcome.
package events

import (
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/bootstream/bootstream/internal/model/snapshot"
)

// Event is an Observed, a Rendered, an Outcome or a Note.
type Event interface {
	GetReconcile() *Reconcile
	subject() string
}

// Kind is the kind of object that a reconcile processes.
type Kind string

// The kinds of Ref. Any other is the kind of an owner whose data is followed.
const (
	KindConfig   Kind = "KubeadmConfig"
	KindInitLock Kind = "InitLock"
)

// Ref names the object of a reconcile. An init lock has its Cluster's name.
type Ref struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Reconcile is what the events of one reconcile have in common.
type Reconcile struct {
	Ref Ref `json:"ref"`
	// Session identifies the watcher's leader session. Number counts that session's reconciles of Ref, starting at 1.
	Session string `json:"term"`
	Number  uint64 `json:"number"`
	// Routine marks token renewals and retries. They are stored under separate subjects, so that they cannot evict changes
	// from the log.
	Routine bool `json:"routine,omitempty"`
	// BypassStreams sends the events over core NATS, as the fallback while the streams are unavailable.
	BypassStreams bool `json:"direct,omitempty"`
	// Stalled is set on delivery if the event waited for a worker that crashed or had not started yet. The reconcile's
	// duration is then not a valid latency sample.
	Stalled bool `json:"stalled,omitempty"`

	ClusterName string `json:"clusterName,omitempty"`
	// Owner is the owner's kind and name.
	Owner      string    `json:"owner,omitempty"`
	ObservedAt time.Time `json:"observedAt"`
}

// LogValues names the reconcile in a structured log.
func (r *Reconcile) LogValues() []any {
	values := []any{string(r.Ref.Kind), klog.KRef(r.Ref.Namespace, r.Ref.Name)}
	if r.ClusterName != "" {
		values = append(values, "Cluster", klog.KRef(r.Ref.Namespace, r.ClusterName))
	}
	if r.Owner != "" {
		values = append(values, "owner", r.Owner)
	}
	return values
}

// Observed starts a reconcile. Exactly one of Config, OwnerData and InitLock is set.
type Observed struct {
	Reconcile Reconcile           `json:"pass"`
	Config    *snapshot.Snapshot  `json:"config,omitempty"`
	OwnerData *snapshot.OwnerData `json:"ownerData,omitempty"`
	InitLock  *snapshot.InitLock  `json:"initLock,omitempty"`
}

// Subjects are PREFIX.CLASS.KIND.NAMESPACE.NAME, where CLASS is "change" or "routine".
const (
	ObservedPrefix = "bootstream.log.observed"
	OutcomePrefix  = "bootstream.log.outcome"
	RenderedPrefix = "bootstream.work.rendered"
)

// GetReconcile implements Event.
func (e *Observed) GetReconcile() *Reconcile { return &e.Reconcile }

// GetReconcile implements Event.
func (e *Rendered) GetReconcile() *Reconcile { return &e.Reconcile }

// GetReconcile implements Event.
func (e *Outcome) GetReconcile() *Reconcile { return &e.Reconcile }

func (e *Observed) subject() string { return e.Reconcile.getQueueSubject(RenderQueue, ObservedPrefix) }
func (e *Rendered) subject() string { return e.Reconcile.getQueueSubject(WriteQueue, RenderedPrefix) }

func (e *Outcome) subject() string {
	reconcile := e.Reconcile
	reconcile.Routine = e.IsRoutine()
	return reconcile.subject(OutcomePrefix)
}

func (r *Reconcile) subject(prefix string) string {
	class := "change"
	if r.Routine {
		class = "routine"
	}
	return prefix + "." + class + "." + r.Ref.GetSubjectTokens()
}

// GetSubjectTokens encodes a Ref as three subject tokens. It replaces dots, which separate tokens, with underscores, which
// Kubernetes names never contain.
func (r Ref) GetSubjectTokens() string {
	return strings.ReplaceAll(string(r.Kind), ".", "_") + "." + r.Namespace + "." + strings.ReplaceAll(r.Name, ".", "_")
}

// DirectPrefix and a queue's name start the subjects of the core NATS fallback.
// JetStream needs a quorum, elected leaders and disk space. Core NATS needs one
// server. Since the watcher repeats whatever is lost, events can bypass the
// streams while those fail: only their history is missing then.
const DirectPrefix = "bootstream.direct."

// The names of the queues, in subjects, metrics and spans.
const (
	RenderQueue = "render"
	WriteQueue  = "write"
)

// getQueueSubject returns the subject of an event for a queue whose stored events have the prefix.
func (r *Reconcile) getQueueSubject(queue, prefix string) string {
	if r.BypassStreams {
		prefix = DirectPrefix + queue
	}
	return r.subject(prefix)
}
