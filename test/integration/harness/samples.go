package harness

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1beta1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/conversion"
	"sigs.k8s.io/yaml"
)

// Sample is a file that holds one KubeadmConfig. Render it, but never run its
// commands: those of the corpus download software and call cloud addresses.
type Sample struct {
	// Name is the file's directory and name, such as "aws-default-worker". It is a valid object name.
	Name string
	// Role comes from the end of the file's name.
	Role Role
	// Config is converted to v1beta2 where the file is v1beta1.
	Config *bootstrapv1.KubeadmConfig
}

// SharedDir returns a path under ../shared, beside the repository, or skips the test.
func SharedDir(t T, elem ...string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		Skip(t, "needs %s", path)
	}
	return path
}

// Corpus returns the configs of real providers' templates, from ../shared/corpus.
func Corpus(t T) []Sample {
	t.Helper()
	return Samples(t, filepath.Join(SharedDir(t, "corpus"), "*", "*.yaml"))
}

// Samples reads the files that match a glob pattern, of which there must be some.
func Samples(t T, pattern string) []Sample {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	Must(t, err)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	samples := make([]Sample, len(paths))
	for i, path := range paths {
		if samples[i], err = readSample(path); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
	return samples
}

func readSample(path string) (Sample, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Sample{}, err
	}
	name := filepath.Base(filepath.Dir(path)) + "-" + strings.TrimSuffix(filepath.Base(path), ".yaml")
	roles := []Role{ControlPlane, Worker, Pool}
	i := slices.IndexFunc(roles, func(role Role) bool { return strings.HasSuffix(name, "-"+string(role)) })
	if i < 0 {
		return Sample{}, fmt.Errorf("the name ends in none of %v", roles)
	}
	config, err := decodeConfig(data)
	return Sample{Name: name, Role: roles[i], Config: config}, err
}

func decodeConfig(data []byte) (*bootstrapv1.KubeadmConfig, error) {
	var typeMeta metav1.TypeMeta
	if err := yaml.Unmarshal(data, &typeMeta); err != nil {
		return nil, err
	}
	config := &bootstrapv1.KubeadmConfig{}
	if typeMeta.APIVersion == bootstrapv1.GroupVersion.String() {
		return config, yaml.UnmarshalStrict(data, config)
	}
	old := &bootstrapv1beta1.KubeadmConfig{}
	if err := yaml.UnmarshalStrict(data, old); err != nil {
		return nil, err
	}
	return config, conversion.ConvertKubeadmConfigV1Beta1ToHub(ctx, old, config)
}

// Options returns the options that give a [Node] this sample's config.
func (s Sample) Options() NodeOptions {
	return NodeOptions{Name: s.Name, Spec: s.Config.Spec, Annotations: s.Config.Annotations}
}

// NewPlaceholderSecrets returns a Secret, without a namespace, for each that the
// samples' contentFrom and passwdFrom fields name. Every value is different.
func NewPlaceholderSecrets(samples ...Sample) []*corev1.Secret {
	secrets := map[string]*corev1.Secret{}
	add := func(name, key, value string) {
		if secrets[name] == nil {
			secrets[name] = &corev1.Secret{Name: name, Data: map[string][]byte{}}
		}
		secrets[name].Data[key] = []byte(value)
	}
	for _, sample := range samples {
		for _, file := range sample.Config.Spec.Files {
			if from := file.ContentFrom.Secret; from.Name != "" {
				add(from.Name, from.Key, fmt.Sprintf("{\n  \"secret\": %q,\n  \"key\": %q\n}\n", from.Name, from.Key))
			}
		}
		for _, user := range sample.Config.Spec.Users {
			if from := user.PasswdFrom.Secret; from.Name != "" {
				add(from.Name, from.Key, "$6$"+from.Name+"$"+from.Key)
			}
		}
	}
	return slices.Collect(maps.Values(secrets))
}

// CreatePlaceholderSecrets creates the samples' [NewPlaceholderSecrets].
func (s *Sandbox) CreatePlaceholderSecrets(samples ...Sample) {
	s.t.Helper()
	for _, secret := range NewPlaceholderSecrets(samples...) {
		s.Create(secret)
	}
}
