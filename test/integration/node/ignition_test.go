package node

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"

	"github.com/vincent-petithory/dataurl"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestIgnitionsScriptRunsWhereEtcIsNoexec(t *testing.T) {
	t.Parallel()
	requireNamespaces(t)
	s := harness.Shared(t).Sandbox(t)
	s.StartBootstream()
	cluster := s.Cluster(harness.ClusterOptions{Initialized: true})
	spec := runOfflineJoin("true", "true")
	spec.Format = bootstrapv1.Ignition

	for _, version := range []string{"2.3", "3.4"} {
		node := cluster.Worker(harness.NodeOptions{Spec: spec, Annotations: map[string]string{annotation.IgnitionVersion: version}})
		data := node.WaitReady().Data["value"]
		t.Run(version, func(t *testing.T) {
			m := startMachine(t, "worker")
			start := m.runIgnition(data)
			m.run("mount -o remount,bind,noexec /etc")
			if output, err := m.try(nil, "test -f /etc/kubeadm.sh; /etc/kubeadm.sh"); err == nil {
				t.Fatalf("/etc is not noexec: %s", output)
			}
			m.run(start)
			m.expect(outcome, "pre-0\npre-2\npost-1\nsuccess")
		})
	}
}

var execStart = regexp.MustCompile(`(?m)^ExecStart=(.+)$`)

// runIgnition simulates Ignition, which needs an initramfs: it writes a
// payload's files, and returns the command of its kubeadm.service.
func (m *machine) runIgnition(payload []byte) string {
	m.t.Helper()
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Mode     int
				Contents struct{ Source string }
			}
		}
		Systemd struct {
			Units []struct{ Name, Contents string }
		}
	}
	harness.Must(m.t, json.Unmarshal(payload, &config))
	for _, file := range config.Storage.Files {
		content, err := dataurl.DecodeString(file.Contents.Source)
		harness.Must(m.t, err)
		_, err = m.try(content.Data, fmt.Sprintf("cat >%s; chmod %o %[1]s", file.Path, file.Mode))
		harness.Must(m.t, err)
	}
	for _, unit := range config.Systemd.Units {
		if match := execStart.FindStringSubmatch(unit.Contents); unit.Name == "kubeadm.service" && match != nil {
			return match[1]
		}
	}
	m.t.Fatal("the payload has no kubeadm.service")
	return ""
}
