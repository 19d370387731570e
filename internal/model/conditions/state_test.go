package conditions_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
)

func TestSummarizeState(t *testing.T) {
	created := metav1.Unix(1e9, 0)
	if summary := conditions.SummarizeState(nil, created); summary != (conditions.StateSummary{State: conditions.New, Since: created}) {
		t.Errorf("without conditions, the summary is %+v", summary)
	}
	reportTime := created.Add(time.Minute)
	for expected, report := range map[conditions.State]conditions.Report{
		conditions.Ready:   {DataSecretName: "data"},
		conditions.Paused:  {Paused: "paused"},
		conditions.Waiting: {Blocker: conditions.NewCause(conditions.WaitingForControlPlane, "waiting")},
		conditions.Failed:  {Blocker: conditions.NewCause(conditions.InvalidSpec, "invalid")},
	} {
		status, _ := report.Apply(&bootstrapv1.KubeadmConfigStatus{}, 1, reportTime)
		summary := conditions.SummarizeState(status.Conditions, created)
		if summary.State != expected || summary.Reason != report.Blocker.Reason || !summary.Since.Time.Equal(reportTime) {
			t.Errorf("%+v has the summary %+v, expected the state %s", report, summary, expected)
		}
	}
}
