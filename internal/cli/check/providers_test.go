package check

import (
	"cmp"
	"strings"
	"testing"
)

const infrastructureKind = "---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta2\nkind: "

func buildConfig(annotations, spec string) string {
	return config + "metadata: {name: c, annotations: {" + annotations + "}}\nspec: {" + cmp.Or(spec, "verbosity: 1") + "}\n"
}

func buildMachine(kind string) string {
	return core + "Machine\nmetadata: {name: m}\nspec: {bootstrap: {configRef: {kind: KubeadmConfig, name: c}}, infrastructureRef: {kind: " + kind + ", name: i}}\n"
}

func TestReportsOptionUnsupportedByProvider(t *testing.T) {
	const (
		gzip, version3 = "@compression: gzip", "@ignition-version: '3'"
		ignition       = "format: ignition"
		gzipError      = "error metadata.annotations[@compression]: the "
		secretFile     = "files: [{path: /a, contentFrom: {secret: {name: s, key: k}}}]"
	)
	docker := buildMachine("DockerMachine")
	tests := map[string][]string{
		"compression on IronCore": {buildConfig(gzip+", "+version3, ignition) + buildMachine("IroncoreMetalMachine"), gzipError + "IronCore Metal"},
		"Ignition 3 on Proxmox":   {buildConfig(version3, ignition) + buildMachine("ProxmoxMachine"), "error metadata.annotations[@ignition-version]: the Proxmox"},
		"Ignition 3 on Docker":    {buildConfig(version3, ignition) + docker, "warning metadata.annotations[@ignition-version]: the Docker"},
		"an appended file of Ignition 3 on Docker": {
			buildConfig(version3, ignition+", files: [{path: /a, append: true, content: a}]") + docker, "error metadata.annotations[@ignition-version]: the Docker",
		},
		"a long line on Docker": {
			buildConfig("", secretFile) + docker + infrastructureKind + "DockerCluster\n" + secret + "stringData: {k: " + strings.Repeat(sensitive, 10000) + "}",
			"error spec: the Docker provider fails on a line over 64 KiB, and line 6",
		},
		"users on Docker": {buildConfig("", "users: [{name: a}]") + docker, "error spec.users: the Docker provider fails on any"},
		"a merged module on Docker": {
			buildConfig("@cloud-config-from: secret/s/k", "") + docker + secret + "stringData: {k: 'hunter2: a'}", "error metadata.annotations[@cloud-config-from]: the Docker",
		},
		"a fail-fast script over 128 KiB on Docker": {
			buildConfig("@fail-fast: 'true'", "preKubeadmCommands: ["+strings.Repeat(strings.Repeat("a", 10000)+",", 14)+"]") + infrastructureKind + "DockerCluster",
			"error metadata.annotations[@fail-fast]: the Docker",
		},
		"instance data on Nutanix": {
			buildConfig("", "preKubeadmCommands: ['{{ v1.region | upper }}']") + buildMachine("NutanixMachine"), "warning spec: the Nutanix provider runs no Jinja",
		},

		"the host name on Nutanix":        {buildConfig("", "preKubeadmCommands: ['{{ ds.meta_data.hostname }} {{.a}}']") + buildMachine("NutanixMachine")},
		"fail-fast on Docker":             {buildConfig("@fail-fast: 'true'", "") + docker},
		"Ignition 2.3 on Proxmox":         {buildConfig("", ignition) + buildMachine("ProxmoxMachine")},
		"compression on Proxmox":          {buildConfig(gzip, "") + buildMachine("ProxmoxMachine")},
		"compressed Ignition on KubeVirt": {buildConfig(gzip+", "+version3, ignition) + buildMachine("KubevirtMachine")},
	}
	for kind, name := range map[string]string{
		"Kubevirt": "KubeVirt", "Nutanix": "Nutanix", "Harvester": "Harvester", "Docker": "Docker", "Dev": "Docker", "CloudStack": "CloudStack", "Tinkerbell": "Tinkerbell",
	} {
		tests["compression on "+kind] = []string{buildConfig(gzip, "") + buildMachine(kind+"Machine"), gzipError + name}
	}
	expectFindings(t, tests)
}

func TestProviderIsResolvedByReferenceThenFromInput(t *testing.T) {
	const gzipFinding = " metadata.annotations[@compression]: the KubeVirt"
	compressed, kubeVirt := buildConfig("@compression: gzip", ""), infrastructureKind+"KubevirtCluster\n"
	compressedTemplate := template + "metadata: {name: t}\nspec: {template: {metadata: {annotations: {@compression: gzip}}}}\n"
	expectFindings(t, map[string][]string{
		"the only provider in the input":  {compressed + kubeVirt, "error" + gzipFinding},
		"one of several in the input":     {compressed + kubeVirt + infrastructureKind + "AWSCluster", "warning" + gzipFinding},
		"the owner's, beside another one": {compressed + kubeVirt + buildMachine("AWSMachine")},
		"the in-memory backend":           {compressed + buildMachine("DevMachine") + infrastructureKind + "DevMachine\nmetadata: {name: i}\nspec: {backend: {inMemory: {}}}"},
		"the ClusterClass's": {
			compressedTemplate + infrastructureKind + "AWSCluster\n" +
				core + "ClusterClass\nmetadata: {name: k}\nspec: {infrastructure: {templateRef: {kind: KubevirtClusterTemplate, name: i}}, " +
				"workers: {machineDeployments: [{class: w, bootstrap: {templateRef: {kind: KubeadmConfigTemplate, name: t}}}]}}\n" +
				core + "Cluster\nmetadata: {name: a}\nspec: {topology: {classRef: {name: k}, workers: {machineDeployments: [{class: w, name: w}]}}}",
			"error" + gzipFinding,
		},
	})
}

func TestEveryProviderOfASharedTemplateIsChecked(t *testing.T) {
	const finding = "error metadata.annotations[@compression]: the KubeVirt"
	shared := template + "metadata: {name: t}\nspec: {template: {metadata: {annotations: {@compression: gzip}}}}\n"
	buildDeployment := func(name, kind string) string {
		return core + "MachineDeployment\nmetadata: {name: " + name + "}\nspec: {template: {spec: {" +
			"bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: t}}, infrastructureRef: {kind: " + kind + ", name: i}}}}\n"
	}
	kubeVirt, other := buildDeployment("a", "KubevirtMachineTemplate"), buildDeployment("b", "OtherMachineTemplate")
	expectFindings(t, map[string][]string{
		"KubeVirt first":  {shared + kubeVirt + other, finding},
		"KubeVirt second": {shared + other + kubeVirt, finding},
	})
}

func TestEC2sLimitAppliesOnlyToAPayloadInUserData(t *testing.T) {
	large := config + "metadata: {name: c}\n" + fromSecret + secret + "stringData: {k: " + strings.Repeat("a", 20<<10) + "}\n"
	buildInfrastructure := func(kind, spec string) string {
		return buildMachine(kind) + infrastructureKind + kind + "\nmetadata: {name: i}\nspec: {" + spec + "}"
	}
	const warning = "warning spec: the WorkerJoin payload has 2"
	expectFindings(t, map[string][]string{
		"a Machine":                         {large + buildInfrastructure("AWSMachine", "")},
		"a Machine without Secrets Manager": {large + buildInfrastructure("AWSMachine", "cloudInit: {insecureSkipSecretsManager: true}"), warning},
		"a pool":                            {large + buildInfrastructure("AWSMachinePool", ""), warning},
	})
}
