package output_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/cli/output"
)

func TestStreamedJSONEqualsBufferedJSON(t *testing.T) {
	items := []map[string][]byte{{"<b>": {0xff}, "a": nil}, {}}
	const expected = "[\n  {\n    \"<b>\": \"/w==\",\n    \"a\": null\n  },\n  {}\n]\n"
	var whole, streamed strings.Builder
	if err := output.WriteJSON(&whole, items); err != nil || whole.String() != expected {
		t.Errorf("WriteJSON gave %q, %v", whole.String(), err)
	}
	if err := output.WriteJSONArray(&streamed, slices.Values(items)); err != nil || streamed.String() != expected {
		t.Errorf("WriteJSONArray gave %q, %v", streamed.String(), err)
	}
}
