package record_test

import (
	"maps"
	"testing"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
)

func FuzzARecordThatIsReadCanBeWrittenAndReadAgain(f *testing.F) {
	f.Add(`{"config":"a","role":"WorkerJoin","token":{"id":"abcdef","expires":"2027-01-02T03:04:05Z"},"counter":7,"earlier":[{"id":"x","state":"Condemned"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed := record.Parse(map[string]string{annotation.Record: text})
		if parsed == nil {
			return
		}
		written, err := parsed.Annotations()
		if err != nil {
			t.Fatal(err)
		}
		if again, err := record.Parse(written).Annotations(); err != nil || !maps.Equal(written, again) {
			t.Errorf("%v became %v, %v", written, again, err)
		}
	})
}
