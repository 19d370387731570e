package telemetry_test

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// markers holds secret strings, and what each of them is.
type markers map[string]string

// addMarker returns a new marker, which is also fit to be the secret half of a token.
func (m markers) addMarker(what string) string {
	marker := "marker" + strings.Repeat(fmt.Sprintf("%02d", len(m)), 5)
	m[marker] = what
	return marker
}

// keep adds a secret that someone else made. Of a PEM key, the first line of its body is enough.
func (m markers) keep(what, secret string) {
	if strings.HasPrefix(secret, "-----BEGIN") {
		secret = strings.Split(secret, "\n")[1]
	}
	m[secret] = what
}

// findMarkers returns the markers that the text leaks, each with its context.
func (m markers) findMarkers(text string) map[string]string {
	found := map[string]string{}
	for marker, what := range m {
		for _, spelling := range listEncodings(marker) {
			if at := strings.Index(text, spelling); at >= 0 {
				found[what] = text[max(0, at-200):min(len(text), at+60)]
			}
		}
	}
	return found
}

// listEncodings are the marker as it is, in hex, and within base64 text at each of its three alignments.
func listEncodings(marker string) []string {
	all := []string{marker, hex.EncodeToString([]byte(marker))}
	for skip := range 3 {
		whole := marker[skip:]
		whole = whole[:len(whole)/3*3]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(whole)), base64.URLEncoding.EncodeToString([]byte(whole)))
	}
	return slices.Compact(all)
}

func TestTheSearchFindsAMarkerAnywhereInBase64(t *testing.T) {
	m := markers{}
	marker, other := m.addMarker("this"), m.addMarker("another")
	for _, prefix := range []string{"", "x", "xy"} {
		if found := m.findMarkers(base64.StdEncoding.EncodeToString([]byte(prefix + marker + "rest"))); len(found) != 1 || found["this"] == "" {
			t.Errorf("after %q, and without %s, found %v", prefix, other, found)
		}
	}
}
