package keyring

import "encoding/hex"

// Purpose is a use of fingerprints. Its value is part of the derivation, so it must not change.
type Purpose string

// The digests of a data Secret that appear on other objects.
const (
	ConfigChecksum Purpose = "config checksum"
	DataRevision   Purpose = "data revision"
	PublishedData  Purpose = "published data"
)

// Digest is an unkeyed hash of a Secret's content, with which a reader could test guesses of that content.
type Digest struct {
	Purpose Purpose
	// Namespace and Name are the Secret's. They keep a user from fingerprinting a guess in another Secret.
	Namespace, Name string
	// Hex has at most 64 digits.
	Hex string
}

func (k *Key) computeFingerprint(d Digest) string {
	derived := k.Derive(string(d.Purpose) + " " + d.Namespace + "/" + d.Name + " " + d.Hex)
	return hex.EncodeToString(derived)[:len(d.Hex)]
}

// GetFingerprint returns a keyed hash of d with as many digits as d.Hex. It returns existing if that
// is already a fingerprint of d: under a retired key, or unkeyed, as in version 1 of the annotations.
// A key rotation or an upgrade therefore changes no published value.
func (r *Keyring) GetFingerprint(d Digest, existing string) (string, error) {
	set := r.keys.Load()
	if set == nil {
		return "", ErrNoKey
	}
	if existing == d.Hex {
		return existing, nil
	}
	for _, key := range set.byID {
		if key != set.current && key.computeFingerprint(d) == existing {
			return existing, nil
		}
	}
	return set.current.computeFingerprint(d), nil
}
