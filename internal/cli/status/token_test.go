package status

import (
	"bytes"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/output"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/token"
)

func TestTokenDescription(t *testing.T) {
	now := time.Now()
	future, past := now.Add(time.Hour), now.Add(-time.Hour)
	setPausedCondition := func(m *configInfo) {
		m.conditions = append(m.conditions, metav1.Condition{Type: clusterv1.PausedCondition, Status: metav1.ConditionTrue})
	}
	pauseCluster := func(m *configInfo) { m.isClusterPaused = true }
	annotatePaused := func(m *configInfo) { m.Annotations = map[string]string{clusterv1.PausedAnnotation: ""} }
	useExtendPolicy := func(m *configInfo) { m.record.Settings.Policy = annotation.PolicyExtend }
	useMachine := func(m *configInfo) {
		m.owner.Pool = false
		m.record.Settings = token.Settings{}
	}
	writeSpecToken := func(m *configInfo) { m.specTokenID = "abcdef" }
	handBack := func(m *configInfo) {
		writeSpecToken(m)
		m.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: annotation.HandbackFieldManager}}
	}
	replaceToken := func(m *configInfo) { m.record.Token.ID = "ghijkl" }
	revokeToken := func(m *configInfo) { m.record.Token.State = record.Revoked }
	type edits = []func(*configInfo)
	expiresInPause := "expires at " + output.FormatTime(future) + " because it is not renewed during the pause"

	for name, test := range map[string]struct {
		expires              time.Time
		edits                edits
		expected, unexpected string
	}{
		"a running pool rotates":                     {future, nil, "rotates in", "pause"},
		"a pool with the Paused condition":           {future, edits{setPausedCondition}, expiresInPause, "rotates"},
		"a Cluster paused while bootstream is down":  {future, edits{pauseCluster}, expiresInPause, "rotates"},
		"a config paused while bootstream is down":   {future, edits{annotatePaused}, expiresInPause, "rotates"},
		"a paused pool with the extend policy":       {future, edits{pauseCluster, useExtendPolicy}, expiresInPause, "extends"},
		"a paused Machine":                           {future, edits{pauseCluster, useMachine}, expiresInPause, "Ready"},
		"a token that expired in a pause":            {past, edits{pauseCluster}, "expired at " + output.FormatTime(past) + " because of the pause", "running"},
		"a pool just after a handback":               {future, edits{handBack}, "valid for at least", "rotates"},
		"a Machine long after a handback":            {past, edits{handBack, useMachine}, "expiry unknown", "expired"},
		"a token that upstream wrote into the spec":  {past, edits{writeSpecToken}, "expiry unknown", "expired"},
		"an adopted token that bootstream renews":    {future, edits{writeSpecToken}, "rotates in", "at least"},
		"a pause after a handback":                   {past, edits{handBack, pauseCluster}, "not renewed during the pause", "expired"},
		"a later token than the one handed back":     {past, edits{handBack, replaceToken}, "expired 60m ago", "unknown"},
		"a revoked token whose condition is dropped": {future, edits{useMachine, revokeToken}, "the node cannot join", "expires"},
	} {
		t.Run(name, func(t *testing.T) {
			m := &configInfo{
				PartialObjectMetadata: &metav1.PartialObjectMetadata{Name: "config"},
				owner:                 &owner.Owner{Pool: true, ClusterName: "cluster"},
				record:                &record.Record{Token: record.Token{ID: "abcdef", Expires: test.expires}, Settings: token.Settings{TTL: time.Minute}},
				conditions:            []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}},
			}
			for _, edit := range test.edits {
				edit(m)
			}
			var text bytes.Buffer
			if err := output.New(&text, "").Print(&Status{Clusters: groupByCluster([]*configInfo{m}, nil, now)}); err != nil {
				t.Fatal(err)
			}
			if actual := text.String(); !strings.Contains(actual, test.expected) || strings.Contains(actual, test.unexpected) {
				t.Errorf("expected %q and not %q in:\n%s", test.expected, test.unexpected, actual)
			}
		})
	}
}
