package deploy_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// pod simulates the kubelet. It runs a pod's one container as a process,
// with the manifest's command, arguments, variables, volumes and probes. Only
// what cannot be had here changes: mount paths move under a directory, and each
// container port and pod name becomes a free port on localhost.
type pod struct {
	*harness.Process
	name      string
	spec      corev1.PodSpec
	container corev1.Container
	root      string
	// ports has the local port of each container port, by name.
	ports map[string]int
	// rewrites are pairs of what the manifest says and what it becomes.
	rewrites []string
}

func newPod(t *testing.T, name string, spec corev1.PodSpec) *pod {
	t.Helper()
	p := &pod{name: name, spec: spec, container: spec.Containers[0], root: t.TempDir(), ports: map[string]int{}}
	for _, port := range p.container.Ports {
		p.ports[port.Name] = harness.FreePort(t)
		p.rewrites = append(p.rewrites, fmt.Sprint("0.0.0.0:", port.ContainerPort), p.address(port.Name))
	}
	for _, mount := range p.container.VolumeMounts {
		p.rewrites = append(p.rewrites, mount.MountPath, p.root+mount.MountPath)
	}
	return p
}

func (p *pod) address(port string) string { return fmt.Sprint("127.0.0.1:", p.ports[port]) }

func (p *pod) rewrite(text string) string { return strings.NewReplacer(p.rewrites...).Replace(text) }

// mount fills the pod's volumes, each in one step as the kubelet does. With
// keepData it leaves the emptyDirs alone.
func (p *pod) mount(t *testing.T, i *installation, keepData bool) {
	t.Helper()
	for _, mount := range p.container.VolumeMounts {
		volume := p.spec.Volumes[slices.IndexFunc(p.spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		var files map[string]string
		switch {
		case volume.Secret != nil:
			files = i.credential(t, volume.Secret.SecretName).files(t)
		case volume.ConfigMap != nil:
			files = i.configMap(t, volume.ConfigMap.Name)
		case keepData:
			continue
		}
		content, err := os.MkdirTemp(p.root, "volume") //nolint:usetesting // It must last as long as the pod.
		harness.Must(t, err)
		for name, text := range files {
			writeFile(t, filepath.Join(content, name), p.rewrite(text))
		}
		target := p.root + mount.MountPath
		harness.Must(t, errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.Symlink(content, target+".new"), os.Rename(target+".new", target)))
	}
}

// start runs the container's command, or else entrypoint, with more arguments.
func (p *pod) start(t *testing.T, i *installation, entrypoint string, more ...string) {
	t.Helper()
	p.mount(t, i, false)
	// POD_NAMESPACE stands for the namespace file of the service account's volume.
	argv := []string{"PATH=" + filepath.Dir(harness.Tool(t, "nats-server")) + ":" + os.Getenv("PATH"), "POD_NAMESPACE=" + systemNamespace}
	for _, variable := range p.container.Env {
		value := p.rewrite(p.resolveValue(t, i, variable))
		argv, p.rewrites = append(argv, variable.Name+"="+value), append(p.rewrites, "$("+variable.Name+")", value)
	}
	command := p.container.Command
	if command == nil {
		command = []string{entrypoint}
	}
	for _, word := range slices.Concat(command, p.container.Args) {
		argv = append(argv, p.rewrite(word))
	}
	p.Process = harness.StartProcess(t, p.name, "env", append(argv, more...)...)
}

func (p *pod) resolveValue(t *testing.T, i *installation, variable corev1.EnvVar) string {
	t.Helper()
	switch from := variable.ValueFrom; {
	case from == nil:
		return variable.Value
	case from.ConfigMapKeyRef != nil:
		return i.configMap(t, from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
	case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.name":
		return p.name
	}
	t.Fatalf("cannot stand in for the source of %s", variable.Name)
	return ""
}

// waitHealthy waits until each of the container's probes passes.
func (p *pod) waitHealthy(t *testing.T) {
	t.Helper()
	for _, probe := range []*corev1.Probe{p.container.StartupProbe, p.container.ReadinessProbe, p.container.LivenessProbe} {
		// Package containers runs the one that is a command.
		if probe == nil || probe.HTTPGet == nil {
			continue
		}
		url := "http://" + p.address(probe.HTTPGet.Port.String()) + probe.HTTPGet.Path
		harness.WaitUntil(t, p.name+" to answer "+probe.HTTPGet.Path, func() error {
			if !p.Running() {
				t.Fatalf("%s has ended", p.name)
			}
			_, err := get(t, url, nil)
			return err
		})
	}
}

func key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: systemNamespace, Name: name}
}
