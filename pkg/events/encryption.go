package events

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"github.com/fxamacker/cbor/v2"
	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"

	"github.com/bootstream/bootstream/internal/platform/keyring"
)

// A message's body is a nonce and the event's CBOR, compressed if it is large,
// under XChaCha20-Poly1305. The subject and these headers are authenticated
// with it. Trace context is the only other thing in plaintext.
const (
	schemaHeader   = "Bootstream-Schema"
	keyHeader      = "Bootstream-Key"
	encodingHeader = "Bootstream-Encoding"

	schemaVersion = "1"
	zstdEncoding  = "zstd"

	compressionThreshold = 64 << 10
	// maxEventSize bounds a decrypted, decompressed event. It exceeds the size of any object or Secret.
	maxEventSize = 8 << 20
)

// Errors for which a message is dropped.
var (
	ErrUnknownSchema = errors.New("unknown schema version")
	ErrNotAuthentic  = errors.New("the event failed authentication")
	ErrMalformed     = errors.New("malformed")
)

var (
	encoding = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode())
	decoding = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode())

	compressor = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<20)))
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxEventSize)))
	})
)

// Encrypt returns the message for an event.
func Encrypt(key *keyring.Key, event Event) (*nats.Msg, error) {
	body, err := encoding.Marshal(event)
	if err != nil {
		return nil, err
	}
	msg := nats.NewMsg(event.subject())
	msg.Header.Set(schemaHeader, schemaVersion)
	msg.Header.Set(keyHeader, key.ID)
	if len(body) > compressionThreshold {
		body = compressor().EncodeAll(body, nil)
		msg.Header.Set(encodingHeader, zstdEncoding)
	}
	nonce := make([]byte, key.Cipher.NonceSize(), key.Cipher.NonceSize()+len(body)+key.Cipher.Overhead())
	_, _ = rand.Read(nonce) // Never fails.
	msg.Data = key.Cipher.Seal(nonce, nonce, body, buildAssociatedData(msg))
	return msg, nil
}

// Decrypt decodes a message into event, with the key that findKey gives for its ID.
func Decrypt(msg *nats.Msg, findKey func(id string) (*keyring.Key, error), event Event) error {
	if msg.Header.Get(schemaHeader) != schemaVersion {
		return ErrUnknownSchema
	}
	key, err := findKey(msg.Header.Get(keyHeader))
	if err != nil {
		return err
	}
	size := key.Cipher.NonceSize()
	if len(msg.Data) < size {
		return ErrNotAuthentic
	}
	body, err := key.Cipher.Open(nil, msg.Data[:size], msg.Data[size:], buildAssociatedData(msg))
	if err != nil {
		return ErrNotAuthentic
	}
	if msg.Header.Get(encodingHeader) == zstdEncoding {
		if body, err = decompressor().DecodeAll(body, nil); err != nil {
			return fmt.Errorf("%w: %w", ErrMalformed, err)
		}
	}
	// Decoding errors can quote content, so they are not returned.
	if decoding.Unmarshal(body, event) != nil || event.subject() != msg.Subject {
		return ErrMalformed
	}
	return nil
}

func buildAssociatedData(msg *nats.Msg) []byte {
	return []byte(msg.Subject + " " + msg.Header.Get(schemaHeader) + " " + msg.Header.Get(keyHeader) + " " + msg.Header.Get(encodingHeader))
}

// must is for constructors that fail only on wrong options.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
