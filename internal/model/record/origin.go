package record

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
)

// Origin identifies the request that created a token's Secret, as
// "GENERATION.NONCE". It is an annotation, so a backup tool restores it, which
// is not true of the UID. The generation counts the intended creations of one
// token. It is empty for a Secret that has no such annotation.
type Origin string

// NewSuccessor returns the origin for a Secret that is to replace the one with this origin.
func (o Origin) NewSuccessor() Origin {
	return Origin(fmt.Sprintf("%d.%s", o.getGeneration()+1, rand.Text()[:12]))
}

// IsDuplicateOf reports whether o is another attempt at the creation that
// recorded describes. Such a Secret can exist only because the recorded one was
// deleted and a late event then created the token again.
func (o Origin) IsDuplicateOf(recorded Origin) bool {
	return o != recorded && o.getGeneration() > 0 && o.getGeneration() == recorded.getGeneration()
}

// getGeneration is zero for an empty or malformed origin.
func (o Origin) getGeneration() uint64 {
	prefix, _, _ := strings.Cut(string(o), ".")
	generation, _ := strconv.ParseUint(prefix, 10, 32)
	return generation
}
