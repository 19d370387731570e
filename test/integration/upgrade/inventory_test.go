package upgrade_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// Released names are spelled out, so that a change to the product's constants fails these tests.
const (
	prefix         = "bootstream.cluster.x-k8s.io/"
	configChecksum = prefix + "config-checksum"
	dataRevision   = prefix + "data-revision"
	keySecretName  = "bootstream-installation-key"
)

// inventory has a config in each state and with each option that an upgrade has to preserve.
type inventory struct {
	// cluster is initialized. newCluster is not, and initMachine holds its init lock.
	cluster, newCluster *harness.Cluster
	// source is read by every config that has data.
	source                     *corev1.Secret
	initMachine, joinedMachine *harness.Node
	// pendingMachines have data, and have yet to join.
	pendingMachines []*harness.Node
	// blockedMachines wait for newCluster's control plane, and have no data.
	blockedMachines []*harness.Node
	// extendedPool has token-policy: extend.
	extendedPool *harness.Node
	rotatedPools []*harness.Node
}

func (f *inventory) listPools() []*harness.Node {
	return append(slices.Clone(f.rotatedPools), f.extendedPool)
}

func (f *inventory) listPublished() []*harness.Node {
	return slices.Concat(f.listPools(), f.pendingMachines, []*harness.Node{f.initMachine, f.joinedMachine})
}

// newOptions returns a config whose strings exercise each way in which an encoder quotes text.
func newOptions(name string, format bootstrapv1.Format, annotations ...string) harness.NodeOptions {
	fromSource := func(key string) bootstrapv1.FileSource {
		return bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: "source", Key: key}}
	}
	options := harness.NodeOptions{Name: name, Annotations: map[string]string{}, Spec: bootstrapv1.KubeadmConfigSpec{
		Format: format,
		Files: []bootstrapv1.File{
			{Path: "/etc/from-secret", Permissions: "0600", ContentFrom: fromSource("file")},
			{Path: "/etc/inline", Content: "  indented \nhost: {{ ds.meta_data.local_hostname }}\nformat: {{.Name}}"},
		},
		Users: []bootstrapv1.User{{Name: "ops", PasswdFrom: bootstrapv1.PasswdSource{Secret: bootstrapv1.SecretPasswdSource{Name: "source", Key: "password"}}}},
		PreKubeadmCommands: []string{
			`echo "it's ${#HOME}": quoted`, "echo {% raw %}{{ literal }}{% endraw %}", "set -e\necho two lines\n",
			"hostname {{ ds.meta_data.local_hostname }}",
		},
		PostKubeadmCommands: []string{"echo done"},
	}}
	options.Spec.JoinConfiguration.NodeRegistration.Name = "{{ ds.meta_data.local_hostname }}"
	for pair := range slices.Chunk(annotations, 2) {
		options.Annotations[prefix+pair[0]] = pair[1]
	}
	return options
}

// createInventory returns once the running release has done all that it can for the inventory.
func createInventory(t *testing.T, d *deployment) *inventory {
	t.Helper()
	const cloudConfig, ignition = bootstrapv1.CloudConfig, bootstrapv1.Ignition
	f := &inventory{
		cluster:    d.Cluster(harness.ClusterOptions{Initialized: true}),
		newCluster: d.Cluster(harness.ClusterOptions{}),
		source: &corev1.Secret{Name: "source", Data: map[string][]byte{
			"file": []byte("secret content\n"), "password": []byte("$6$salt$hash"), "modules": []byte("packages: [jq]\n"),
		}},
	}
	d.Create(f.source)
	f.initMachine = f.newCluster.ControlPlane(newOptions("init", cloudConfig))
	f.initMachine.WaitReady()
	f.blockedMachines = []*harness.Node{f.newCluster.ControlPlane(), f.newCluster.Worker()}
	f.joinedMachine = f.cluster.Worker(newOptions("joined", cloudConfig, "scrub-after-join", "true"))
	f.pendingMachines = []*harness.Node{
		f.cluster.Worker(newOptions("pending-worker", cloudConfig)),
		f.cluster.ControlPlane(newOptions("pending-control-plane", ignition)),
	}
	f.extendedPool = f.cluster.Pool(newOptions("extend", cloudConfig, "token-policy", "extend"))
	for _, options := range []harness.NodeOptions{
		newOptions("cloud-config", cloudConfig),
		newOptions("fail-fast", cloudConfig, "fail-fast", "true"),
		newOptions("gzip", cloudConfig, "compression", "gzip", "cloud-config-from", "secret/source/modules"),
		newOptions("no-jinja", cloudConfig, "jinja", "false", "files-from", "[{path: /etc/extra, secret: {name: source, key: file}}]"),
		newOptions("ignition", ignition),
		newOptions("ignition-3", ignition, "ignition-version", "3.4", "fail-fast", "true", "compression", "gzip"),
	} {
		f.rotatedPools = append(f.rotatedPools, f.cluster.Pool(options))
	}
	for _, node := range f.listPublished() {
		node.WaitReady()
		node.SetDataSecretName(node.Config.Name)
	}
	for _, node := range f.blockedMachines {
		node.WaitCondition("Blocked", metav1.ConditionTrue, "")
	}
	joinToken := readToken(t, f.joinedMachine)
	f.joinedMachine.Join()
	harness.WaitUntil(t, "the joined Machine's data to be scrubbed", func() error {
		if harness.TokenIn(f.joinedMachine.Secret().Data["value"]) == joinToken {
			return errors.New("it still has its token")
		}
		return nil
	})
	for _, pool := range f.listPools() {
		pool.Join()
		waitForPoolAnnotations(t, d, pool)
	}
	return f
}

func readToken(t *testing.T, node *harness.Node) string {
	t.Helper()
	join, err := payload.ReadJoin(node.Secret().Data["value"])
	harness.Must(t, err)
	return join.Token
}

func readTokenExpiry(t *testing.T, d *deployment, token string) time.Time {
	t.Helper()
	secret := d.Workload.TokenSecret(t, token)
	if secret == nil {
		return time.Time{}
	}
	expiry, err := time.Parse(time.RFC3339, string(secret.Data["expiration"]))
	harness.Must(t, err)
	return expiry
}

func readPoolAnnotation(d *deployment, pool *harness.Node, name string) string {
	d.Get(pool.Pool.Name, pool.Pool)
	return pool.Pool.Annotations[name]
}

// waitForPoolAnnotations waits until the pool has its data Secret's config-checksum.
func waitForPoolAnnotations(t *testing.T, d *deployment, pool *harness.Node) {
	t.Helper()
	harness.WaitUntil(t, "the annotations of "+pool.Pool.Name, func() error {
		actual, expected := readPoolAnnotation(d, pool, configChecksum), pool.Secret().Annotations[configChecksum]
		if actual == "" || actual != expected {
			return fmt.Errorf("config-checksum is %q, expected %q", actual, expected)
		}
		return nil
	})
}

// rolloutState is all that an infrastructure provider replaces a pool's instances on.
type rolloutState struct {
	PoolChecksum, SecretChecksum, DataSecretName string
}

// readRolloutStates returns the state of each pool by its config's name.
func readRolloutStates(d *deployment, f *inventory) map[string]rolloutState {
	states := map[string]rolloutState{}
	for _, pool := range f.listPools() {
		states[pool.Config.Name] = rolloutState{
			PoolChecksum:   readPoolAnnotation(d, pool, configChecksum),
			SecretChecksum: pool.Secret().Annotations[configChecksum],
			DataSecretName: pool.Refresh().Status.DataSecretName,
		}
	}
	return states
}
