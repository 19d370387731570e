package harness

import (
	"errors"
	"regexp"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	bootstrapsecrets "k8s.io/cluster-bootstrap/util/secrets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// informerLag is the longest that the authenticator is given to see a change.
const informerLag = 10 * time.Second

var tokenField = regexp.MustCompile(`(?i)token(?:: |%3A%20|:%20)(?:\\?"|'|%22)?([a-z0-9]{6}\.[a-z0-9]{16})\b`)

// TokenIn returns the first bootstrap token in a payload's kubeadm
// configuration, or "" if there is none. The payload must not be compressed.
func TokenIn(payload []byte) string {
	if match := tokenField.FindSubmatch(payload); match != nil {
		return string(match[1])
	}
	return ""
}

// TokenSecret returns the Secret that has a bootstrap token's ID, or nil.
func (s *APIServer) TokenSecret(t T, token string) *corev1.Secret {
	t.Helper()
	id, _, _ := strings.Cut(token, ".")
	secret := &corev1.Secret{}
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: bootstrapapi.BootstrapTokenSecretPrefix + id}, secret)
	if err != nil {
		Must(t, client.IgnoreNotFound(err))
		return nil
	}
	return secret
}

// Authenticates reports whether the server accepts a bootstrap token now.
// Neither its cache of accepted tokens nor its informer's lag shows in the answer.
func (s *APIServer) Authenticates(t T, token string) bool {
	t.Helper()
	var accepted bool
	// The answer is always the server's. The Secret only tells when it has caught up.
	_ = poll(informerLag, func() error {
		accepted = s.reviewToken(t, token)
		if accepted != hasValidToken(s.TokenSecret(t, token), token) {
			return errors.New("the authenticator disagrees with the Secret")
		}
		return nil
	})
	return accepted
}

func (s *APIServer) reviewToken(t T, token string) bool {
	t.Helper()
	if token == "" {
		t.Fatalf("there is no token to authenticate")
	}
	// The audiences are part of the cache's key, so a new one gets a fresh answer.
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{
		Token: token, Audiences: []string{apiAudience, rand.String(16)},
	}}
	Must(t, s.Client.Create(ctx, review))
	return review.Status.Authenticated
}

func hasValidToken(secret *corev1.Secret, token string) bool {
	return secret != nil && !bootstrapsecrets.HasExpired(secret, time.Now()) &&
		strings.HasSuffix(token, "."+bootstrapsecrets.GetData(secret, bootstrapapi.BootstrapTokenSecretKey))
}
