package events

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/randfill"

	"github.com/bootstream/bootstream/internal/platform/keyring"
)

var testKey = must(keyring.NewKey(bytes.Repeat([]byte{1}, 32)))

func findTestKey(string) (*keyring.Key, error) { return testKey, nil }

func newRenderedEvent(data []byte) *Rendered {
	return &Rendered{Reconcile: Reconcile{Ref: Ref{KindConfig, "default", "a.b"}}, Config: &WritePlan{Data: data}}
}

func TestEveryFieldOfEveryEventSurvivesEncryption(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.1).NumElements(1, 2).Funcs(
		func(t *time.Time, c randfill.Continue) { *t = time.Unix(c.Int63n(4e9), c.Int63n(1e9)) },
		func(t *metav1.Time, c randfill.Continue) { *t = metav1.Unix(1+c.Int63n(4e9), 0) },
	)
	for range 100 {
		for sent, received := range map[Event]Event{&Observed{}: &Observed{}, &Rendered{}: &Rendered{}, &Outcome{}: &Outcome{}} {
			filler.Fill(sent)
			if err := Decrypt(must(Encrypt(testKey, sent)), findTestKey, received); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(sent, received, cmpopts.EquateEmpty()); diff != "" {
				t.Fatal(diff)
			}
		}
	}
}

func TestAnEncryptedEventExposesOnlyItsSubject(t *testing.T) {
	msg := must(Encrypt(testKey, newRenderedEvent([]byte("a private key"))))
	if msg.Subject != "bootstream.work.rendered.change.KubeadmConfig.default.a_b" || bytes.Contains(msg.Data, []byte("private")) {
		t.Errorf("%s: %q", msg.Subject, msg.Data)
	}
}

func TestAFullSecretOfTextFitsInADefaultNATSMessage(t *testing.T) {
	const base64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	random, data := rand.New(rand.NewPCG(1, 1)), make([]byte, 1<<20)
	for i := range data {
		data[i] = base64[random.IntN(len(base64))]
	}
	msg, received := must(Encrypt(testKey, newRenderedEvent(data))), &Rendered{}
	if err := Decrypt(msg, findTestKey, received); err != nil || msg.Size() > 1<<20 || !bytes.Equal(received.Config.Data, data) {
		t.Errorf("%d bytes: %v", msg.Size(), err)
	}
}

func TestAnAlteredEventFailsDecryption(t *testing.T) {
	for name, alter := range map[string]func(*nats.Msg){
		"a flipped bit":          func(m *nats.Msg) { m.Data[len(m.Data)/2] ^= 1 },
		"a truncated body":       func(m *nats.Msg) { m.Data = m.Data[:len(m.Data)-1] },
		"no body":                func(m *nats.Msg) { m.Data = nil },
		"no headers":             func(m *nats.Msg) { m.Header = nil },
		"another config's name":  func(m *nats.Msg) { m.Subject += "c" },
		"a later schema":         func(m *nats.Msg) { m.Header.Set(schemaHeader, "2") },
		"a claim of compression": func(m *nats.Msg) { m.Header.Set(encodingHeader, zstdEncoding) },
		"another key": func(m *nats.Msg) {
			m.Data = must(Encrypt(must(keyring.NewKey(make([]byte, 32))), newRenderedEvent(nil))).Data
		},
		"a huge expansion": func(m *nats.Msg) { *m = *must(Encrypt(testKey, newRenderedEvent(make([]byte, 2*maxEventSize)))) },
	} {
		msg := must(Encrypt(testKey, newRenderedEvent([]byte("data"))))
		if alter(msg); Decrypt(msg, findTestKey, &Rendered{}) == nil {
			t.Errorf("an event with %s was decrypted", name)
		}
	}
	if Decrypt(must(Encrypt(testKey, newRenderedEvent(nil))), findTestKey, &Outcome{}) == nil {
		t.Error("an event was decrypted as one of another type")
	}
}

// FuzzOpen encrypts the input with a valid key, so that it reaches the decoders.
func FuzzOpen(f *testing.F) {
	f.Add(must(encoding.Marshal(newRenderedEvent([]byte("data")))), false)
	f.Add(compressor().EncodeAll([]byte(strings.Repeat("\x81", 1000)), nil), true)
	f.Fuzz(func(t *testing.T, body []byte, compressed bool) {
		msg := must(Encrypt(testKey, newRenderedEvent(nil)))
		if compressed {
			msg.Header.Set(encodingHeader, zstdEncoding)
		}
		nonce := slices.Clone(msg.Data[:testKey.Cipher.NonceSize()])
		msg.Data = testKey.Cipher.Seal(nonce, nonce, body, buildAssociatedData(msg))
		var event Rendered
		if Decrypt(msg, findTestKey, &event) == nil && event.subject() != msg.Subject {
			t.Errorf("an event for %s was decrypted under %s", event.subject(), msg.Subject)
		}
	})
}
