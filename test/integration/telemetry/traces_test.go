package telemetry_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const traceOfAJoin = `bootstream-watcher: Publish
  bootstream-renderer: render
    bootstream-renderer: GET management /api/v1/namespaces/NS/secrets/healthy-ca
    bootstream-renderer: GET management /api/v1/namespaces/NS/secrets/motd
    bootstream-secret-writer: write
      bootstream-secret-writer: GET management /api/v1/namespaces/NS/secrets/healthy-kubeconfig
      bootstream-secret-writer: PATCH management /apis/bootstrap.cluster.x-k8s.io/v1beta2/namespaces/NS/kubeadmconfigs/config-of-traced/status
      bootstream-secret-writer: POST management /api/v1/namespaces/NS/secrets
      bootstream-secret-writer: POST workload /api/v1/namespaces/kube-system/secrets
`

func (r *run) checkTrace(t *testing.T) {
	callers := []*harness.User{r.users["renderer"], r.users["secret-writer"], r.WorkloadUser}
	for _, user := range callers {
		user.Requests(t)
	}
	r.Create(newSecret("motd", "text", "hello"))
	r.healthy = r.Cluster(harness.ClusterOptions{Name: "healthy", Initialized: true})
	// The pause lets the watcher see the Secrets, so that one reconcile does all the work.
	options := withFile(configPrefix+"traced", fileFrom("motd"))
	options.Annotations = map[string]string{clusterv1.PausedAnnotation: ""}
	worker := r.healthy.Worker(options)
	worker.WaitCondition(clusterv1.PausedCondition, metav1.ConditionTrue, "")
	worker.SetPaused(false)
	worker.WaitReady()
	worker.Join()

	harness.WaitUntil(t, "the whole trace", func() error {
		var traces string
		for _, root := range r.receiver.spans(func(s span) bool { return r.isReconcileFinished(worker, s) }) {
			traces += r.draw(root, "")
		}
		// On a slow machine the writer reads more, to verify a snapshot that has aged.
		traces = regexp.MustCompile(`.*GET management \S+/config-of-traced\n`).ReplaceAllString(traces, "")
		return errorUnless(strings.Contains(traces, strings.ReplaceAll(traceOfAJoin, "NS", r.Namespace)), "the traces are:\n%s", traces)
	})

	var audited harness.Requests
	harness.WaitUntil(t, "a span for each request that the servers saw", func() error {
		for _, user := range callers {
			audited = append(audited, slices.DeleteFunc(user.Requests(t), func(r harness.Request) bool { return r.Namespace == "" })...)
		}
		calls := r.receiver.spans(func(s span) bool { return s.Kind == tracepb.Span_SPAN_KIND_CLIENT })
		return errorUnless(len(calls) == len(audited), "there are %d spans for %v", len(calls), audited)
	})
}

func (r *run) isReconcileFinished(n *harness.Node, s span) bool {
	return len(s.ParentSpanId) == 0 && s.attribute("k8s.namespace.name") == r.Namespace && s.attribute("bootstream.name") == n.Config.Name &&
		s.attribute("bootstream.owner") == "Machine "+n.Machine.Name && s.attribute("bootstream.cluster") == n.Machine.Spec.ClusterName
}

// draw shows a span above its children, which are sorted.
func (r *run) draw(parent span, indent string) string {
	var children []string
	for _, child := range r.receiver.spans(func(s span) bool {
		return bytes.Equal(s.TraceId, parent.TraceId) && bytes.Equal(s.ParentSpanId, parent.SpanId)
	}) {
		children = append(children, r.draw(child, indent+"  "))
	}
	slices.Sort(children)
	line := fmt.Sprintf("%s: %s %s", parent.service(), parent.Name, parent.attribute("url.path"))
	return indent + strings.TrimSpace(line) + "\n" + strings.Join(children, "")
}
