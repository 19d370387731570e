package bus

import (
	"bytes"

	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/pkg/events"
)

var testKey = must(keyring.NewKey(bytes.Repeat([]byte{1}, 32)))

func newRenderedEvent(data []byte) *events.Rendered {
	ref := events.Ref{Kind: events.KindConfig, Namespace: "default", Name: "a.b"}
	return &events.Rendered{Reconcile: events.Reconcile{Ref: ref}, Config: &events.WritePlan{Data: data}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
