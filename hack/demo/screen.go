package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/watch"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// screen prints a line whenever a config's state changes.
type screen struct {
	t      harness.T
	s      *harness.Sandbox
	events <-chan watch.Event
	shown  map[string]string
	ready  map[string]bool
}

func newScreen(t harness.T, s *harness.Sandbox) *screen {
	configs, err := s.Client.Watch(context.Background(), &bootstrapv1.KubeadmConfigList{})
	harness.Must(t, err)
	t.Cleanup(configs.Stop)
	return &screen{t: t, s: s, events: configs.ResultChan(), shown: map[string]string{}, ready: map[string]bool{}}
}

// showNext goes on until n configs have changed.
func (sc *screen) showNext(n int) {
	for changed := map[string]bool{}; len(changed) < n; {
		changed[sc.showChange()] = true
	}
}

func (sc *screen) showUntilReady(n int) {
	for len(sc.ready) < n {
		sc.showChange()
	}
}

// showChange waits for a config's state to change, and returns its name.
func (sc *screen) showChange() string {
	for {
		config := sc.next()
		if state := sc.describe(config); state != sc.shown[config.Name] {
			sc.shown[config.Name] = state
			fmt.Printf("        %-16s %s\n", config.Name, state)
			return config.Name
		}
	}
}

func (sc *screen) next() *bootstrapv1.KubeadmConfig {
	select {
	case event := <-sc.events:
		if config, ok := event.Object.(*bootstrapv1.KubeadmConfig); ok {
			return config
		}
		sc.t.Fatalf("the watch of KubeadmConfigs ended: %v", event.Object)
	case <-time.After(harness.DefaultTimeout):
		sc.t.Fatalf("no config changed for %v", harness.DefaultTimeout)
	}
	return nil
}

func (sc *screen) describe(config *bootstrapv1.KubeadmConfig) string {
	if harness.IsReady(config) {
		sc.ready[config.Name] = true
		secret := &corev1.Secret{}
		sc.s.Get(config.Status.DataSecretName, secret)
		command := "kubeadm join"
		if bytes.Contains(secret.Data["value"], []byte("kubeadm init")) {
			command = "kubeadm init"
		}
		return fmt.Sprintf("Ready    %s, %d bytes in Secret %s", command, len(secret.Data["value"]), secret.Name)
	}
	if condition := meta.FindStatusCondition(config.Status.Conditions, bootstrapv1.KubeadmConfigDataSecretAvailableCondition); condition != nil {
		return "waiting  " + condition.Message
	}
	return ""
}
