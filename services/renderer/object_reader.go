package renderer

import (
	"context"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// maxCacheBytes bounds the total size of the cached sources, regardless of the number of configs.
const maxCacheBytes = 32 << 20

// content is the data of one version of a Secret or ConfigMap.
type content map[string][]byte

func (c content) getSize() int {
	const overhead = 256
	size := overhead
	for key, value := range c {
		size += overhead + len(key) + len(value)
	}
	return size
}

// cacheKey identifies immutable content, so the cache needs no invalidation. It includes the leader session because
// resourceVersions repeat after a restore.
type cacheKey struct {
	session string
	version snapshot.Version
}

// objectReader reads Secrets and ConfigMaps at the versions that a snapshot names.
type objectReader struct {
	core    corev1client.CoreV1Interface
	fetches singleflight.Group

	mu          sync.Mutex
	cached      *simplelru.LRU[cacheKey, content]
	cachedBytes int
}

func newObjectReader(core corev1client.CoreV1Interface) *objectReader {
	o := &objectReader{core: core}
	o.cached, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, c content) { o.cachedBytes -= c.getSize() })
	return o
}

// readSources returns the content of each source that exists.
func (o *objectReader) readSources(ctx context.Context, s *snapshot.Snapshot) (payload.Sources, error) {
	sources := make(payload.Sources, len(s.Sources))
	for _, source := range s.Sources {
		// A config in the system namespace can reference the installation key's Secret, and must not be able to read it.
		if !source.Version.Exists() || source.Source == (payload.Source{Kind: payload.Secret, Name: keyring.SecretName}) {
			continue
		}
		data, err := o.readSource(ctx, s, source)
		if err != nil {
			return nil, err
		}
		sources[source.Source] = data
	}
	return sources, nil
}

func (o *objectReader) readSource(ctx context.Context, s *snapshot.Snapshot, source snapshot.Source) (content, error) {
	key := cacheKey{session: s.Session, version: source.Version}
	if data, ok := o.getCached(key); ok {
		return data, nil
	}
	data, err, _ := o.fetches.Do(s.Session+string(source.Version.UID)+source.Version.ResourceVersion, func() (any, error) {
		if data, ok := o.getCached(key); ok {
			return data, nil
		}
		data, err := o.fetchSource(ctx, s.Config.Namespace, source)
		if err == nil {
			o.addToCache(key, data)
		}
		return data, err
	})
	fetched, _ := data.(content)
	return fetched, err
}

func (o *objectReader) fetchSource(ctx context.Context, namespace string, source snapshot.Source) (content, error) {
	if source.Kind == payload.Secret {
		secret, err := o.getSecret(ctx, namespace, source.Name, source.Version)
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
	configMap, err := o.core.ConfigMaps(namespace).Get(ctx, source.Name, metav1.GetOptions{})
	if err := checkVersion(configMap, err, source.Version); err != nil {
		return nil, kube.Failed(err, "get ConfigMap %s", source.Name)
	}
	return kube.GetContent(configMap), nil
}

// getSecret reads a Secret without the cache, as data Secrets are each read once.
func (o *objectReader) getSecret(ctx context.Context, namespace, name string, version snapshot.Version) (*corev1.Secret, error) {
	secret, err := o.core.Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	return secret, kube.Failed(checkVersion(secret, err, version), "get Secret %s", name)
}

func checkVersion(object metav1.Object, err error, expected snapshot.Version) error {
	if apierrors.IsNotFound(err) || err == nil && snapshot.GetVersion(object) != expected {
		return errStale
	}
	return err
}

func (o *objectReader) getCached(key cacheKey) (content, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.cached.Get(key)
}

func (o *objectReader) addToCache(key cacheKey, data content) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.cached.Add(key, data)
	for o.cachedBytes += data.getSize(); o.cachedBytes > maxCacheBytes; {
		o.cached.RemoveOldest()
	}
}
