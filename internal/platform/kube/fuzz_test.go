package kube_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

func FuzzNoKubeconfigLeadsToALocalFileOrCommand(f *testing.F) {
	const head = "current-context: a\ncontexts: [{name: a, context: {cluster: a, user: a}}]\nclusters: [{name: a, cluster: {server: 'https://api.cluster.test'}}]\n"
	for _, user := range []string{"token: a", "tokenFile: a", "client-key: a", "exec: {command: a}", "auth-provider: {name: a}"} {
		f.Add([]byte(head + "users: [{name: a, user: {" + user + "}}]"))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := kube.WorkloadConfig(&corev1.Secret{Data: map[string][]byte{"value": data}}, "value")
		if err == nil && (c.ExecProvider != nil || c.AuthProvider != nil || c.BearerTokenFile+c.CAFile+c.CertFile+c.KeyFile != "") {
			t.Errorf("accepted %v", c)
		}
	})
}
