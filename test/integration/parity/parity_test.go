// Package parity gives every config of the corpus to upstream's provider and
// to bootstream, and compares what each makes of it by meaning, not by bytes.
package parity

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestTheCorpusGivesNodesTheSameAsUpstream(t *testing.T) {
	c := corpus{samples: harness.Corpus(t), certificates: harness.NewCertificates(t)}
	expected := c.serve(t, func(s *harness.Sandbox) {
		s.StartUpstream("--feature-gates=KubeadmBootstrapFormatIgnition=true",
			"--kube-api-qps=1000", "--clustercache-client-qps=1000", "--kubeadmconfig-concurrency=25")
	})

	t.Run("from bootstream run", func(t *testing.T) {
		compare(t, expected, c.serve(t, func(s *harness.Sandbox) { s.StartBootstream() }))
	})
	t.Run("from the three services on an external NATS server", func(t *testing.T) {
		compare(t, expected, c.serve(t, func(s *harness.Sandbox) { s.StartServices(harness.StartNATS(t, 1)) }))
	})
}

func compare(t *testing.T, expected, actual []outcome) {
	t.Helper()
	shown := map[string]int{}
	for i := range expected {
		for _, d := range differences {
			before := encode(t, actual[i])
			if d.erase(expected[i], &actual[i]); encode(t, actual[i]) != before {
				shown[d.name]++
			}
		}
		if diff := cmp.Diff(expected[i], actual[i]); diff != "" {
			t.Errorf("%s (-upstream +bootstream):\n%s", expected[i].Name, diff)
		}
	}
	for _, d := range differences {
		t.Logf("in %d of %d outcomes, %s", shown[d.name], len(expected), d.name)
		if shown[d.name] == 0 {
			t.Errorf("no outcome shows that %s: take it off the list", d.name)
		}
	}
}

func encode(t *testing.T, o outcome) string {
	t.Helper()
	text, err := json.Marshal(o)
	harness.Must(t, err)
	return string(text)
}
