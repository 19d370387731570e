package keyring_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/platform/keyring"
)

func TestFingerprintsAreKeyedScopedAndKeptAcrossKeyRotations(t *testing.T) {
	keyA, keyB := []byte(strings.Repeat("a", 32)), []byte(strings.Repeat("b", 32))
	digest := keyring.Digest{Purpose: keyring.DataRevision, Namespace: "prod", Name: "workers", Hex: strings.Repeat("0", 32)}
	getFingerprint := func(entries map[string][]byte, d keyring.Digest, existing string) string {
		keys := keyring.NewKeyring(nil)
		if err := keys.Set(&corev1.Secret{Data: entries}); err != nil {
			t.Fatal(err)
		}
		fingerprint, err := keys.GetFingerprint(d, existing)
		if err != nil || len(fingerprint) != len(d.Hex) {
			t.Fatalf("got %q, %v", fingerprint, err)
		}
		return fingerprint
	}
	onlyA, onlyB := map[string][]byte{"current": keyA}, map[string][]byte{"current": keyB}
	rotated := map[string][]byte{"current": keyB, "retired": keyA}
	underA := getFingerprint(onlyA, digest, "")

	otherSecret, otherContent := digest, digest
	otherSecret.Namespace = "test"
	otherContent.Hex = strings.Repeat("1", 32)
	for name, different := range map[string]string{
		"the unkeyed digest":             digest.Hex,
		"another key":                    getFingerprint(onlyB, digest, underA),
		"another Secret":                 getFingerprint(onlyA, otherSecret, underA),
		"other content":                  getFingerprint(rotated, otherContent, underA),
		"a new value after the rotation": getFingerprint(rotated, digest, ""),
	} {
		if different == underA {
			t.Errorf("%s gives the same fingerprint", name)
		}
	}
	for _, existing := range []string{underA, digest.Hex} {
		if actual := getFingerprint(rotated, digest, existing); actual != existing {
			t.Errorf("the published value %s changed to %s", existing, actual)
		}
	}
}
