package harness

import (
	"github.com/fxamacker/cbor/v2"

	"github.com/bootstream/bootstream/pkg/events"
)

var orderEncoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()

// CopyPlan gives a writer an event of its own to change, as the broker does.
func CopyPlan(t T, rendered *events.Rendered) (copied *events.Rendered) {
	body, err := orderEncoding.Marshal(rendered)
	Must(t, err)
	Must(t, cbor.Unmarshal(body, &copied))
	return copied
}
