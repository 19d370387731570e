package record_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload"
)

// Users' Secrets hold records in this form, so every release must read it.
func TestTheStoredFormIsParsedAndIsWrittenBack(t *testing.T) {
	stored := map[string]string{
		annotation.IdempotencyKey: "key",
		annotation.ConfigChecksum: "sum",
		annotation.Record: `{"config":"pool","role":"WorkerJoin","digest":"d","scrubbed":true,` +
			`"token":{"id":"abcdef","uid":"u","expires":"2027-01-02T03:04:05Z","state":"Revoked"},"counter":3,` +
			`"earlier":[{"id":"ghijkl","state":"Condemned"}],"rotation":"r","inputs":{"config":"c","versions":{"Cluster/c":"7"}},` +
			`"inherited":{"tokenID":"mnopqr","endpoint":"e","ca":"a"}}`,
	}
	expected := &record.Record{
		IdempotencyKey: "key", ConfigChecksum: "sum", Config: "pool", Role: payload.WorkerJoin, Digest: "d", Scrubbed: true,
		Token:   record.Token{ID: "abcdef", UID: "u", Expires: time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC), State: record.Revoked},
		Counter: 3, PreviousTokens: []record.Token{{ID: "ghijkl", State: record.PendingRevocation}}, Rotation: "r",
		Inputs:    record.Inputs{Config: "c", Versions: map[string]string{"Cluster/c": "7"}},
		Inherited: record.Inherited{TokenID: "mnopqr", Endpoint: "e", CA: "a"},
	}
	if diff := cmp.Diff(expected, record.Parse(stored)); diff != "" {
		t.Error(diff)
	}
	if written, err := expected.Annotations(); err != nil || !cmp.Equal(stored, written) {
		t.Error(err, cmp.Diff(stored, written))
	}
}

func TestAMalformedRecordParsesAsNil(t *testing.T) {
	for _, corrupt := range []string{"", "{", "{}", "null", `{"role":1}`} {
		if rec := record.Parse(map[string]string{annotation.Record: corrupt}); rec != nil {
			t.Errorf("%q parsed as %+v", corrupt, rec)
		}
	}
}

func TestPredates(t *testing.T) {
	published := record.Inputs{Config: "uid", Versions: map[string]string{"a": "100", "b": "20"}}
	for name, test := range map[string]struct {
		inputs   record.Inputs
		expected bool
	}{
		"the same versions do not":                 {published, false},
		"one older input does, beside a newer one": {record.Inputs{Config: "uid", Versions: map[string]string{"a": "99", "b": "21"}}, true},
		"a new input does not":                     {record.Inputs{Config: "uid", Versions: map[string]string{"c": "1"}}, false},
		"versions from after a move do not":        {record.Inputs{Config: "moved", Versions: map[string]string{"a": "1"}}, false},
	} {
		if test.inputs.Predates(published) != test.expected {
			t.Error(name)
		}
	}
}
