package payload_test

import (
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func TestMergedModulesMeanWhatTheyMeanAlone(t *testing.T) {
	t.Parallel()
	forEachTransform(t, jinjaTreatments, checkMergedModules)
}

func checkMergedModules(t *testing.T, providerTransform providerTransform) {
	const modules = "\ufeff#cloud-config\r\n" + `
apt: &apt {preserve_sources_list: yes, mode: 0644, quoted: "0644", time: 1:30, empty: , 7: seven, text: !!str on}
other: {<<: *apt, list: [[1, a], [], {}], blob: !!binary aGk=}
ca_certs:
  trusted:
  - |
    one
     two
  - >-
    folded
    ${#text}
`
	in := worker(t, bootstrapv1.KubeadmConfigSpec{}, map[string][]byte{"a": []byte(modules), "b": []byte(`fqdn: "{{ v1.local_hostname }}.example"`)})
	options := annotation.Options{CloudConfigFrom: []annotation.Key{{Secret: true, Name: "data", Key: "a"}, {Secret: true, Name: "data", Key: "b"}}}
	configs := harness.CloudInit(t, []byte(modules[len("\ufeff"):]), providerTransform.apply(t, render(t, in, options)))
	assertEqual(t, "modules alone", len(configs[0].Modules), 3)
	for name, expected := range configs[0].Modules {
		assertEqual(t, name, configs[1].Modules[name], expected)
	}
	assertEqual(t, "fqdn", configs[1].Modules["fqdn"], "node-1.example")
}
