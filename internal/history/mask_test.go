package history

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/internal/platform/keyring"
)

func newTestMask(t *testing.T, namespace string) Mask {
	t.Helper()
	key, err := keyring.NewKey(make([]byte, 32))
	if err != nil {
		t.Fatal(err)
	}
	return Mask{Key: key, Namespace: namespace}
}

// These specs have "marker" in each field that can hold a secret.
const (
	anyNode = `
users:
- {name: a, passwd: marker, sshAuthorizedKeys: [ssh-ed25519 marker]}
- {name: b, passwdFrom: {secret: {name: s, key: k}}}
files:
- {path: /plain, content: marker}
- {path: /encoded, content: bWFya2Vy, encoding: base64}
- {path: /template, content: "marker {{ .controlPlane.version }}", contentFormat: Template}
- {path: /zipped, contentFrom: {secret: {name: s, key: k}}, encoding: gzip}
preKubeadmCommands:
- echo visible
- kubeadm join --token marker.0123456789abcdef --certificate-key marker
- "export DB_PASSWORD='a marker' AWS_SECRET_ACCESS_KEY=marker"
- 'curl -H "Authorization: Bearer marker" -u ops:marker https://ops:marker@example.test'
- echo root:marker | chpasswd
- usermod -p '$6$salt$markermarker' root
- "cat >/k <<EOF\n-----BEGIN PRIVATE KEY-----\nmarker\n-----END PRIVATE KEY-----\nEOF"
clusterConfiguration:
  apiServer:
    extraArgs: [{name: oidc-client-secret, value: marker}]
    extraEnvs: [{name: ANY, value: marker}]
initConfiguration:
  bootstrapTokens: [{token: marker.markermarkermark}]
`
	byToken = `
joinConfiguration:
  discovery: {tlsBootstrapToken: marker, bootstrapToken: {token: marker.markermarkermark}}
`
	byFile = `
joinConfiguration:
  discovery:
    file:
      kubeConfigPath: /kubeconfig
      kubeConfig:
        user:
          authProvider: {name: oidc, config: {any: marker}}
          exec: {command: login, args: [marker], env: [{name: ANY, value: marker}]}
`
	ignition = `
format: ignition
ignition: {containerLinuxConfig: {additionalConfig: "passwd: {users: [{name: c, password_hash: marker}]}"}}
`
)

func TestAReplayShowsThatEachSecretChangedAndNeverWhatItWas(t *testing.T) {
	for name, c := range map[string]struct {
		spec        string
		role        payload.Role
		annotations map[string]string
	}{
		"init":               {anyNode, payload.Init, map[string]string{annotation.Compression: "gzip", annotation.MaxSize: "1Ki"}},
		"control plane join": {anyNode + byToken, payload.ControlPlaneJoin, map[string]string{annotation.CloudConfigFrom: "secret/s/k"}},
		"file discovery":     {anyNode + byFile, payload.WorkerJoin, map[string]string{annotation.FilesFrom: "{path: /f, configMap: {name: c, key: k}}"}},
		"Ignition 2":         {anyNode + ignition, payload.WorkerJoin, nil},
		"Ignition 3":         {anyNode + byToken + ignition, payload.Init, map[string]string{annotation.IgnitionVersion: "3.4"}},
	} {
		t.Run(name, func(t *testing.T) {
			spec, err := yaml.YAMLToJSON([]byte(c.spec))
			if err != nil {
				t.Fatal(err)
			}
			log := append(newReconcileMessages(1, "a", 1, string(spec)), newReconcileMessages(2, "a", 2, strings.ReplaceAll(string(spec), "marker", "second"))...)
			for _, s := range []*snapshot.Snapshot{log[0].Observed.Config, log[2].Observed.Config} {
				s.Config.Annotations = c.annotations
				s.FormerRecord = &record.Record{Role: c.role}
			}
			timeline := Timeline{Events: foldMessages(log)}
			replay, err := timeline.Replay("11", "21", newTestMask(t, "team"))
			if err != nil {
				t.Fatal(err)
			}
			all, err := json.Marshal([]any{timeline, replay})
			if err != nil {
				t.Fatal(err)
			}
			for _, secret := range []string{"marker", "second", base64.StdEncoding.EncodeToString([]byte("marker"))} {
				if at := strings.Index(string(all), secret); at >= 0 {
					t.Errorf("%q got out: %s", secret, all[max(at-80, 0):at+len(secret)])
				}
			}
			if !strings.Contains(replay.At.Payload, "visible") || !strings.Contains(replay.Diff, "REDACTED-") || len(replay.Changes) < 10 {
				t.Errorf("too little is shown: %v\n%s\n%s", replay.Changes, replay.At.Payload, replay.Diff)
			}
		})
	}
}

func TestFingerprintsAgreeOnlyForOneValueInOneNamespace(t *testing.T) {
	team, again, other := newTestMask(t, "team"), newTestMask(t, "team"), newTestMask(t, "other")
	if team.maskValue("a") != again.maskValue("a") || team.maskValue("a") == team.maskValue("b") || team.maskValue("a") == other.maskValue("a") {
		t.Errorf("a is %s and %s, b is %s, and a elsewhere is %s", team.maskValue("a"), again.maskValue("a"), team.maskValue("b"), other.maskValue("a"))
	}
}
