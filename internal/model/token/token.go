// Package token derives bootstrap tokens and schedules their renewal.
package token

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// The format of a bootstrap token: "id.secret", in base 36.
const (
	idLength     = 6
	secretLength = 16
	base         = 36
)

// Key is the installation key.
type Key interface {
	// Derive returns 32 bytes that depend on the key and the purpose alone.
	Derive(purpose string) []byte
}

// Derive returns a config's token for one value of its counter. Every worker
// derives the same value, so a retry cannot leak a second token.
func Derive(key Key, config types.UID, counter uint64) string {
	number := new(big.Int).SetBytes(key.Derive(fmt.Sprintf("bootstrap token %s %d", config, counter)))
	// The low digits of a 256-bit number are uniform for every purpose.
	digits := strings.Repeat("0", idLength+secretLength) + number.Text(base)
	digits = digits[len(digits)-idLength-secretLength:]
	return digits[:idLength] + "." + digits[idLength:]
}

// NewCounter returns a counter that is equal for equal seeds and practically
// never equal for others. It has 52 bits, so that JSON parsers keep it exact.
func NewCounter(seed ...string) uint64 {
	sum := sha256.Sum256([]byte(strings.Join(seed, "\x00")))
	return binary.BigEndian.Uint64(sum[:]) >> 12
}

// ID returns the public part of a token.
func ID(token string) string {
	id, _, _ := strings.Cut(token, ".")
	return id
}
