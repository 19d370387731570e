package payload_test

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/payload"
)

const typicalSpec = `
joinConfiguration:
  nodeRegistration:
    name: '{{ ds.meta_data.local_hostname }}'
    kubeletExtraArgs: [{name: cloud-provider, value: external}]
files: [{path: /etc/cloud.json, permissions: "0644", ` + fromData + `}]
preKubeadmCommands: ['hostnamectl set-hostname "{{ ds.meta_data.hostname }}"', swapoff -a]
users: [{name: ops, sudo: "ALL=(ALL) NOPASSWD: ALL", sshAuthorizedKeys: [ssh-ed25519 AAAA]}]
`

func BenchmarkRender(b *testing.B) {
	for _, c := range []struct {
		name        string
		role        payload.Role
		format      string
		kibibytes   int
		annotations []string
	}{
		{"worker", payload.WorkerJoin, "", 1, nil},
		{"worker-gzip", payload.WorkerJoin, "", 1, []string{"compression", "gzip"}},
		{"init", payload.Init, "", 1, nil},
		{"control-plane-join", payload.ControlPlaneJoin, "", 1, nil},
		{"ignition-2", payload.WorkerJoin, "format: ignition", 1, nil},
		{"ignition-3", payload.WorkerJoin, "format: ignition", 1, []string{"ignition-version", "3"}},
		{"large", payload.WorkerJoin, "", 900, nil},
		{"large-ignition-2", payload.WorkerJoin, "format: ignition", 740, nil},
		{"large-ignition-3", payload.WorkerJoin, "format: ignition", 740, []string{"ignition-version", "3"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			const line = `{"key": "a line of sixty-four bytes, which stands for content"}` + "\n"
			in := buildInput(b, c.role, typicalSpec+c.format, c.annotations...)
			in.Sources[newSecretSource("data")] = map[string][]byte{"k": []byte(strings.Repeat(line, c.kibibytes<<10/len(line)))}
			b.ReportAllocs()
			for b.Loop() {
				render(b, in)
			}
		})
	}
}

func BenchmarkChecksum(b *testing.B) {
	data := render(b, buildInput(b, payload.WorkerJoin, ""))
	for b.Loop() {
		if _, err := payload.Checksum(data, token); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEquivalentWithAnotherToken(b *testing.B) {
	in := buildInput(b, payload.WorkerJoin, "")
	published := render(b, in)
	in.Token = "123456.1234567890123456"
	rendered := render(b, in)
	for b.Loop() {
		if !payload.Equivalent(published, rendered) {
			b.Fatal("the payloads are not equivalent")
		}
	}
}
