package check

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/cli/offline"
)

const (
	config       = "---\napiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KubeadmConfig\n"
	oldConfig    = "---\napiVersion: bootstrap.cluster.x-k8s.io/v1beta1\nkind: KubeadmConfig\n"
	template     = "---\napiVersion: bootstrap.cluster.x-k8s.io/v1beta2\nkind: KubeadmConfigTemplate\n"
	controlPlane = "---\napiVersion: controlplane.cluster.x-k8s.io/v1beta2\nkind: KubeadmControlPlane\n"
	core         = "---\napiVersion: cluster.x-k8s.io/v1beta2\nkind: "
	secret       = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	fromSecret   = "spec: {files: [{path: /a, contentFrom: {secret: {name: s, key: k}}}]}\n"
	// sensitive marks the values that must not appear in a report.
	sensitive = "hunter2"
)

// runCheck checks one file, in which @ is replaced with bootstream's annotation prefix.
func runCheck(t *testing.T, input string) *Report {
	t.Helper()
	objects, failures := manifest.ReadFiles(nil, strings.NewReader(strings.ReplaceAll(input, "@", annotation.Prefix)))
	return Run(objects, failures, offline.Defaults{})
}

// expectFindings takes, for each input, the start of each finding: "severity field: message".
func expectFindings(t *testing.T, tests map[string][]string) {
	t.Helper()
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			report, expected := runCheck(t, test[0]), test[1:]
			if len(report.Findings) != len(expected) || strings.Contains(fmt.Sprint(report), sensitive) {
				t.Fatalf("got %q, expected %q", report.Findings, expected)
			}
			for i, finding := range report.Findings {
				actual := strings.ReplaceAll(fmt.Sprintf("%s %s: %s", finding.Severity, finding.Field, finding.Message), annotation.Prefix, "@")
				if !strings.HasPrefix(actual, expected[i]) {
					t.Errorf("got %q, expected %q", actual, expected[i])
				}
			}
		})
	}
}

func TestReportsSchemaErrors(t *testing.T) {
	expectFindings(t, map[string][]string{
		"a sound config has no findings": {config + "spec: {preKubeadmCommands: [a], joinConfiguration: {nodeRegistration: {taints: []}}}"},
		"an unknown field":               {config + "spec: {files: [{path: /a, contents: hunter2}]}", "error spec.files[0].contents: unknown field"},
		"a field in the wrong case":      {config + "spec: {prekubeadmCommands: [a]}", "error spec.prekubeadmCommands: unknown field"},
		"a field outside the spec":       {controlPlane + "spec: {files: [{path: /a}]}", "error spec.files: unknown field"},
		"a number for a string": {
			config + "spec: {files: [{path: /a, permissions: 0644}]}", "error spec.files.permissions: must be a string: put it in quotes",
		},
		"v1beta1's arguments in v1beta2": {
			config + "spec: {joinConfiguration: {nodeRegistration: {kubeletExtraArgs: {a: b}}}}",
			"error spec.joinConfiguration.nodeRegistration.kubeletExtraArgs: must be a list",
		},
		"a malformed token": {
			config + "spec: {initConfiguration: {bootstrapTokens: [{token: hunter2}]}}", "error spec.initConfiguration.bootstrapTokens: a token must",
		},
		"a mistyped kind":              {config + core + "Machinedeployment", "error kind: unknown kind; did you mean MachineDeployment?"},
		"a missing kind":               {config + strings.TrimSuffix(core, "kind: "), "error kind: is missing"},
		"another provider's kind":      {config + strings.Replace(config, "Kubeadm", "Nodeadm", 1) + "spec: {a: b}"},
		"a version that is not served": {strings.Replace(config, "v1beta2", "v1alpha4", 1), "error apiVersion: supported values"},
		"a value outside an enum":      {config + "spec: {files: [{path: /a, contentFormat: hunter2}]}", "error spec.files[0].contentFormat: supported values"},
		"content of 10240 characters":  {config + "metadata: {annotations: {@compression: gzip}}\nspec: {files: [{path: /a, content: " + strings.Repeat("é", 10240) + "}]}"},
		"content of one more": {
			oldConfig + "spec: {files: [{path: /a, content: " + strings.Repeat("a", 10241) + "}]}", "error spec.files[0].content: longer than the CRD's limit",
		},
		"too many files":           {oldConfig + "spec: {files: [" + strings.Repeat("{path: /a},", 201) + "]}", "error spec.files: must have at most 200"},
		"an empty list in v1beta2": {config + "spec: {users: []}", "error spec.users: must not be empty"},
		"an empty list in v1beta1": {oldConfig + "spec: {users: []}"},
		"an argument given twice": {
			config + "spec: {clusterConfiguration: {apiServer: {extraArgs: [{name: a, value: b}, {name: a, value: c}]}}}",
			"error spec.clusterConfiguration.apiServer.extraArgs[1].name: Duplicate",
		},
	})
}

func TestReportsWebhookErrors(t *testing.T) {
	expectFindings(t, map[string][]string{
		"two sources for a file": {
			template + "spec: {template: {spec: {files: [{path: /a, content: hunter2, contentFrom: {secret: {name: s, key: k}}}]}}}",
			"error spec.template.spec.files[0]: only one of",
		},
		"an unknown annotation": {config + "metadata: {annotations: {@failfast: 'true'}}", "error metadata.annotations[@failfast]"},
		"a bad annotation on a MachineDeployment is reported there, once": {
			template + "metadata: {name: t}\n" + core + "MachineDeployment\nspec: {template: {metadata: {annotations: {@compression: zip}}, " +
				"spec: {bootstrap: {configRef: {kind: KubeadmConfigTemplate, name: t}}}}}",
			"error spec.template.metadata.annotations[@compression]",
		},
		"a control plane's gzip file with Ignition": {
			controlPlane + "spec: {machineTemplate: {metadata: {annotations: {@ignition-version: '3.4'}}}, " +
				"kubeadmConfigSpec: {format: ignition, files: [{path: /a, encoding: gzip+base64, contentFrom: {secret: {name: s, key: k}}}]}}",
			"error spec.kubeadmConfigSpec.files[0].encoding: the control plane provider's webhook refuses",
			"warning spec.kubeadmConfigSpec.format: the control plane provider refuses Ignition unless",
		},
	})
}

func TestReportsErrorsThatPassAdmission(t *testing.T) {
	expectFindings(t, map[string][]string{
		"unfilled names and versions": {
			controlPlane + "metadata: {name: '${NAME}-cp'}\nspec: {version: '${VERSION:=v1.34.0}'}",
			"error metadata.name: ${NAME} is not filled in", "error spec.version: ${VERSION}",
		},
		"an unfilled Secret's name": {
			config + strings.Replace(fromSecret, "name: s", "name: '${NAME}'", 1), "error spec.files[0].contentFrom.secret.name: ${NAME}",
		},
		"shell variables are not clusterctl's": {
			config + "spec: {joinConfiguration: {nodeRegistration: {name: '${HOST}'}}, preKubeadmCommands: ['envsubst <a >${B}']}",
		},
		"a node name that nothing fills in": {
			config + "spec: {joinConfiguration: {nodeRegistration: {name: '${HOST}'}}}", "warning spec.joinConfiguration.nodeRegistration.name: ${HOST}",
		},
		"unbalanced Jinja": {config + "spec: {preKubeadmCommands: ['{% if hunter2 %} b']}", "error spec.preKubeadmCommands[0]: unbalanced"},
		"shell, Go templates and raw text are not Jinja": {config + "spec: {preKubeadmCommands: ['${#a} {{.A}} {{- end }}', '{% raw %}{{ a{% endraw %}']}"},
		"no Jinja, no balance": {
			config + "metadata: {annotations: {@jinja: 'false'}}\nspec: {preKubeadmCommands: ['{% if a %} b']}",
		},
		"init and join that differ": {
			controlPlane + "spec: {kubeadmConfigSpec: {joinConfiguration: {nodeRegistration: {criSocket: hunter2, imagePullPolicy: IfNotPresent}}}}",
			"warning spec.kubeadmConfigSpec.joinConfiguration.nodeRegistration: differs from initConfiguration.nodeRegistration in criSocket:",
		},
		"an annotation that reaches no config": {
			template + "metadata: {annotations: {@fail-fast: 'true'}}", "warning metadata.annotations[@fail-fast]: has no effect here",
		},
		"a field that conversion drops": {
			oldConfig + "spec: {clusterConfiguration: {networking: {podSubnet: 10.0.0.0/8}}}", "warning spec.clusterConfiguration.networking.podSubnet: has no effect",
		},
		"a Secret without the key":    {config + fromSecret + secret + "stringData: {other: hunter2}", `error spec.files[0]: Secret s has no key "k"`},
		"input with nothing to check": {secret, "warning : the input has no KubeadmConfig"},
		"a file that does not parse":  {"a: [", "error : yaml: line 1"},
	})
}

func TestSizeIsCheckedAgainstCloudsInInput(t *testing.T) {
	large := config + fromSecret + secret + "stringData: {k: " + strings.Repeat("a", 40<<10) + "}\n"
	const infrastructure = "---\napiVersion: infrastructure.cluster.x-k8s.io/v1beta2\nkind: "
	expectFindings(t, map[string][]string{
		"no cloud is named": {large, "warning spec: the WorkerJoin payload has 4"},
		"on AWS":            {large + infrastructure + "AWSCluster", "warning spec: the WorkerJoin payload has 4"},
		"on Azure":          {large + infrastructure + "AzureCluster"},
	})
	if actual := runCheck(t, large+infrastructure+"AzureCluster").Payloads[0].Exceeds; fmt.Sprint(actual) != "[AWS Hetzner]" {
		t.Errorf("40 KiB exceeds the limits of %v", actual)
	}
	if sizes := runCheck(t, controlPlane).Payloads; len(sizes) != 2 || sizes[0].Role == sizes[1].Role {
		t.Errorf("a control plane has the payloads %v, expected one to init and one to join", sizes)
	}
}

func TestFindingsBeyondTheLimitAreCountedButNotListed(t *testing.T) {
	c := &checker{reported: sets.New[Finding]()}
	for index := range maxFindings {
		c.recordFinding(Finding{Severity: Warning, Field: strconv.Itoa(index)})
	}
	c.recordFinding(Finding{Severity: Error})
	if report := c.report; len(report.Findings) != maxFindings || report.Errors != 1 {
		t.Errorf("got %d findings and %d errors, expected %d and 1", len(report.Findings), report.Errors, maxFindings)
	}
}
