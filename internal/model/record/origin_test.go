package record_test

import (
	"testing"

	"github.com/bootstream/bootstream/internal/model/record"
)

func TestOnlyASecondAttemptAtTheRecordedCreationIsADuplicate(t *testing.T) {
	first := record.Origin("").NewSuccessor()
	second := first.NewSuccessor()
	for name, test := range map[string]struct {
		found, recorded record.Origin
		expected        bool
	}{
		"a late attempt at the first creation":     {record.Origin("").NewSuccessor(), first, true},
		"a late attempt at a replacement":          {first.NewSuccessor(), second, true},
		"a restored copy":                          {first, first, false},
		"a restored copy from before an expiry":    {first, second, false},
		"a restored copy without its annotations":  {"", first, false},
		"a replacement that is not recorded yet":   {second, first, false},
		"a token whose record predates the origin": {first, "", false},
		"a malformed origin":                       {"x", "", false},
	} {
		if actual := test.found.IsDuplicateOf(test.recorded); actual != test.expected {
			t.Errorf("%s: IsDuplicateOf = %t", name, actual)
		}
	}
}
