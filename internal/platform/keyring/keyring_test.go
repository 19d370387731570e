package keyring_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/platform/keyring"
)

func getKeyID(t *testing.T, secret *corev1.Secret) string {
	t.Helper()
	key, err := keyring.NewKey(secret.Data[keyring.CurrentEntry])
	if err != nil {
		t.Fatal(err)
	}
	return key.ID
}

func TestRetiredKeyOnlyDecryptsHistoryAfterRotation(t *testing.T) {
	old, rotated := keyring.NewSecret("system"), keyring.NewSecret("system")
	rotated.Data["previous"] = old.Data[keyring.CurrentEntry]
	stored := old
	keys := keyring.NewKeyring(func(context.Context) (*corev1.Secret, error) { return stored, nil })
	if err := keys.Load(t.Context()); err != nil {
		t.Fatal(err)
	}

	stored = rotated
	if _, err := keys.Accept(t.Context(), getKeyID(t, rotated)); err != nil {
		t.Errorf("the new key: %v", err)
	}
	if _, err := keys.Accept(t.Context(), getKeyID(t, old)); !errors.Is(err, keyring.ErrUnknownKey) {
		t.Errorf("the retired key, for work: %v", err)
	}
	if _, err := keys.Lookup(getKeyID(t, old)); err != nil {
		t.Errorf("the retired key, for history: %v", err)
	}
}

func TestRetiredKeyExpiresWithoutEventUnderNewKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old := keyring.NewSecret("system")
		stored, fetches := old, 0
		keys := keyring.NewKeyring(func(context.Context) (*corev1.Secret, error) {
			if fetches++; stored == nil {
				return nil, errors.New("not found")
			}
			return stored, nil
		})
		accept := func() error {
			_, err := keys.Accept(t.Context(), getKeyID(t, old))
			return err
		}
		if err := errors.Join(keys.Load(t.Context()), accept(), accept()); err != nil || fetches != 1 {
			t.Fatalf("at start: %d requests, %v", fetches, err)
		}

		stored = nil
		time.Sleep(11 * time.Second)
		if err := errors.Join(accept(), accept()); err != nil || fetches != 2 {
			t.Errorf("while the Secret is deleted: %d requests, %v", fetches, err)
		}

		stored = keyring.NewSecret("system")
		time.Sleep(11 * time.Second)
		if err := accept(); !errors.Is(err, keyring.ErrUnknownKey) {
			t.Errorf("after the rotation: %v", err)
		}
	})
}

func TestForgedKeyIDsCauseFewRequests(t *testing.T) {
	secret, fetches := keyring.NewSecret("system"), 0
	keys := keyring.NewKeyring(func(context.Context) (*corev1.Secret, error) { fetches++; return secret, nil })
	for i := range 1000 {
		if _, err := keys.Accept(t.Context(), fmt.Sprint(i)); err == nil {
			t.Fatal("a forged ID was accepted")
		}
	}
	if fetches > 20 {
		t.Errorf("%d requests", fetches)
	}
}

func TestInvalidSecretIsReportedAndKeepsLoadedKeys(t *testing.T) {
	good, keys := keyring.NewSecret("system"), keyring.NewKeyring(nil)
	if err := keys.Set(good); err != nil {
		t.Fatal(err)
	}
	for expected, data := range map[string]map[string][]byte{
		"needs at least 32":  {keyring.CurrentEntry: []byte("short")},
		`no entry "current"`: {"other": good.Data[keyring.CurrentEntry]},
	} {
		if err := keys.Set(&corev1.Secret{Data: data}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
	if key, err := keys.Current(); err != nil || key.ID != getKeyID(t, good) {
		t.Errorf("the key in use changed: %v", err)
	}
}
