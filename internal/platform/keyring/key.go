// Package keyring holds the installation key: the only secret that the services share, from which the
// event encryption key and the bootstrap tokens are derived.
package keyring

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"golang.org/x/crypto/chacha20poly1305"
)

// keySize is the minimum length of key material, in bytes.
const keySize = 32

// Key is one installation key.
type Key struct {
	// ID identifies the key in event headers, and reveals nothing about the key material.
	ID string
	// Cipher encrypts events. Its nonces are long enough to be generated randomly.
	Cipher cipher.AEAD

	root []byte
}

// NewKey makes a Key from at least 32 random bytes.
func NewKey(material []byte) (*Key, error) {
	if len(material) < keySize {
		return nil, fmt.Errorf("it has %d bytes and needs at least %d", len(material), keySize)
	}
	root, err := hkdf.Extract(sha256.New, material, nil)
	if err != nil {
		return nil, err
	}
	key := &Key{root: root}
	key.ID = hex.EncodeToString(key.Derive("key id")[:8])
	key.Cipher, err = chacha20poly1305.NewX(key.Derive("event sealing"))
	return key, err
}

// Derive returns 32 bytes that depend on the key and the purpose alone.
func (k *Key) Derive(purpose string) []byte {
	derived, err := hkdf.Expand(sha256.New, k.root, "bootstream "+purpose, keySize)
	if err != nil {
		panic(err) // Expand fails only for an excessive output length, and keySize is within the limit.
	}
	return derived
}
