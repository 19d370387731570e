package checker

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// namespaceState holds the recorded state of one namespace.
type namespaceState struct {
	namespace string
	Timing
	clusters        history[cluster]
	machines, pools history[owner]
	configs         history[config]
	secrets         history[secret]
	configMaps      history[struct{}]
	// tokensFor has the tokens that were made for each config, by its name.
	tokensFor history[token]

	localOutages []*period
	released     sets.Set[string]
	ended        time.Time
	rotations    []rotation
}

func (c *Checker) getNamespace(namespace string) *namespaceState {
	if c.namespaceStates[namespace] == nil {
		c.namespaceStates[namespace] = &namespaceState{
			namespace: namespace, Timing: c.timing, released: sets.New[string](),
			clusters: history[cluster]{}, machines: history[owner]{}, pools: history[owner]{}, configs: history[config]{},
			secrets: history[secret]{}, configMaps: history[struct{}]{}, tokensFor: history[token]{},
		}
	}
	return c.namespaceStates[namespace]
}

func (c *Checker) newStreams() []follower {
	secrets := newManagementStream(c, &corev1.SecretList{}, readSecret, func(s *namespaceState) history[secret] { return s.secrets })
	secrets.read = func(ctx context.Context, object *corev1.Secret) secret {
		state := readSecret(object)
		c.readTokenLive(ctx, getTokenID(state.token))
		return state
	}
	return []follower{
		&stream[*corev1.Secret, token]{
			Checker: c, server: c.env.Workload, namespace: metav1.NamespaceSystem, emptyList: &corev1.SecretList{},
			read: func(_ context.Context, object *corev1.Secret) token { return readToken(object) },
			file: c.indexToken, living: map[types.UID]*lifecycle[token]{},
		},
		secrets,
		newManagementStream(c, &clusterv1.ClusterList{}, readCluster, func(s *namespaceState) history[cluster] { return s.clusters }),
		newManagementStream(c, &clusterv1.MachineList{}, readMachine, func(s *namespaceState) history[owner] { return s.machines }),
		newManagementStream(c, &clusterv1.MachinePoolList{}, readPool, func(s *namespaceState) history[owner] { return s.pools }),
		newManagementStream(c, &bootstrapv1.KubeadmConfigList{}, readConfig, func(s *namespaceState) history[config] { return s.configs }),
		newManagementStream(c, &corev1.ConfigMapList{}, func(*corev1.ConfigMap) struct{} { return struct{}{} },
			func(s *namespaceState) history[struct{}] { return s.configMaps }),
	}
}

// newManagementStream is the stream of a kind on the management server.
func newManagementStream[O client.Object, S any](c *Checker, list client.ObjectList, read func(O) S, of func(*namespaceState) history[S]) *stream[O, S] {
	return &stream[O, S]{
		Checker: c, server: c.env.Management, emptyList: list, living: map[types.UID]*lifecycle[S]{},
		read: func(_ context.Context, object O) S { return read(object) },
		file: func(object O, l *lifecycle[S]) { of(c.getNamespace(object.GetNamespace())).add(l) },
	}
}

// indexToken puts a token that is not bootstream's under the namespace that it is in.
func (c *Checker) indexToken(object *corev1.Secret, l *lifecycle[token]) {
	state := l.last()
	if state.value == "" {
		return
	}
	l.name = getTokenID(state.value)
	c.tokens.add(l)
	if state.createdFor.Name == "" {
		state.createdFor.Namespace = object.Namespace
	}
	made := c.getNamespace(state.createdFor.Namespace).tokensFor
	made[state.createdFor.Name] = append(made[state.createdFor.Name], l)
}

// readTokenLive reads a token live when a Secret names it before the watch has shown
// it. The two servers have no common order, so only this can tell which came first.
func (c *Checker) readTokenLive(ctx context.Context, id string) {
	var known bool
	if c.withLock(func() { known = id == "" || len(c.tokens[id]) > 0 }); known {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	var found corev1.SecretList
	err := c.env.Workload.Client.List(ctx, &found, client.InNamespace(metav1.NamespaceSystem), client.MatchingFields{metav1.ObjectNameField: "bootstrap-token-" + id})
	if err == nil && len(found.Items) == 0 {
		c.withLock(func() { c.absentAt[id] = parseRevision(&found) })
	}
}
