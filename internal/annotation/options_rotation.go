package annotation

import (
	"errors"
	"strings"
	"time"
)

const revokeSuffix = ",revoke"

// Rotation is the value of the Rotate annotation: a request for a new token.
type Rotation struct {
	// At distinguishes consecutive requests.
	At time.Time
	// Revoke also requests deletion of the previous tokens.
	Revoke bool
}

// String returns the annotation's value.
func (r Rotation) String() string {
	value := r.At.UTC().Format(time.RFC3339Nano)
	if r.Revoke {
		value += revokeSuffix
	}
	return value
}

// ParseRotation is the inverse of Rotation.String.
func ParseRotation(value string) (Rotation, error) {
	stamp, revoke := strings.CutSuffix(strings.TrimSpace(value), revokeSuffix)
	at, err := time.Parse(time.RFC3339Nano, stamp)
	if err != nil {
		return Rotation{}, errors.New(`must be an RFC 3339 time, optionally followed by ",revoke"`)
	}
	return Rotation{At: at, Revoke: revoke}, nil
}
