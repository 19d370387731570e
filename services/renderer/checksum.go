package renderer

import (
	"cmp"
	"context"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// getConfigChecksum returns the config-checksum for data, which contains token. Providers replace a pool's instances when
// the checksum changes, so the published value is kept unless the inputs have changed (rule 12). Recomputing it is not
// enough, because the installation key or the encoder may have changed since it was published.
func (p *planBuilder) getConfigChecksum(ctx context.Context, data []byte, token string) (string, error) {
	published := p.snapshot.Record()
	existing := cmp.Or(published.ConfigChecksum, p.snapshot.PoolChecksum)
	if published.ConfigChecksum != "" && published.IdempotencyKey == p.snapshot.IdempotencyKey(published.Token.ID) {
		return existing, nil
	}
	digest, err := payload.Checksum(data, token)
	if err != nil {
		return "", err
	}
	checksum, err := p.getFingerprint(keyring.ConfigChecksum, digest, existing)
	if err != nil || checksum == existing || published.ConfigChecksum == "" || p.snapshot.DataSecret == nil {
		return checksum, err
	}
	// The idempotency key also changes with a source's version or UID, as in a move.
	secret, err := p.getDataSecret(ctx)
	if err != nil {
		return "", err
	}
	if current := secret.Data[kube.DataKey]; record.Digest(current) == published.Digest && payload.Equivalent(current, data) {
		return existing, nil
	}
	return checksum, nil
}

// setFingerprint sets the value by which a single node's status identifies the data that rec describes.
func (p *planBuilder) setFingerprint(rec *record.Record) (err error) {
	rec.Fingerprint, err = p.getFingerprint(keyring.PublishedData, rec.Digest, conditions.GetPublished(&p.snapshot.Config.Status).Digest)
	return err
}

func (p *planBuilder) getFingerprint(purpose keyring.Purpose, digest, existing string) (string, error) {
	return p.keys.GetFingerprint(keyring.Digest{Purpose: purpose, Namespace: p.snapshot.Config.Namespace, Name: p.snapshot.Config.Name, Hex: digest}, existing)
}
