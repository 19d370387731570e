package conditions_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/model/conditions"
)

func TestAnyHistoryOfReportsLeavesAValidStatusThatStatesTheLast(t *testing.T) {
	reports := []conditions.Report{
		{Paused: "by hand"},
		{Blocker: conditions.NewCause(conditions.WaitingForControlPlane, "wait")},
		{Blocker: conditions.NewCause(conditions.MissingCertificate, "no CA")},
		{Blocker: conditions.NewCause(conditions.InvalidSpec, "%s", strings.Repeat("é\xff", 20_000))},
		{DataSecretName: "data", Published: conditions.Published{Role: "Init", Digest: "abc"}},
		{DataSecretName: "data", Warning: conditions.NewCause(conditions.InvalidAnnotation, "typo")},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var status bootstrapv1.KubeadmConfigStatus
		for index := range 8 {
			r, generation := reports[random.IntN(len(reports))], int64(1+index/3)
			hadData, published := conditions.HasData(&status), conditions.GetPublished(&status)
			next, _ := r.Apply(&status, generation, time.Unix(int64(1e9+index), 0))
			status = roundTripStatus(t, next)

			if errs := metav1validation.ValidateConditions(status.Conditions, field.NewPath("conditions")); len(errs) > 0 {
				t.Fatal(errs)
			}
			if !r.IsShownBy(&status, generation) || r.IsShownBy(&status, generation+1) {
				t.Fatalf("%+v would be written again, or not for a new generation, over %+v", r, status)
			}
			if hadData && !conditions.HasData(&status) || published.Digest != "" && conditions.GetPublished(&status) != published {
				t.Fatalf("%+v removed what was published", r)
			}
			ready := meta.IsStatusConditionTrue(status.Conditions, bootstrapv1.KubeadmConfigReadyCondition)
			if r.Paused == "" && (ready != r.Blocker.IsZero() || conditions.GetBlocker(&status).Reason != r.Blocker.Reason) {
				t.Fatalf("%+v gave %+v", r, status.Conditions)
			}
		}
	}
}

// roundTripStatus is the status as the API server would return it.
func roundTripStatus(t *testing.T, status bootstrapv1.KubeadmConfigStatus) (back bootstrapv1.KubeadmConfigStatus) {
	t.Helper()
	encoded, err := json.Marshal(status)
	if err == nil {
		err = json.Unmarshal(encoded, &back)
	}
	if err != nil {
		t.Fatal(err)
	}
	return back
}
