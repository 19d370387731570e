package payload_test

import (
	"fmt"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// renderSample renders a sample's spec and annotations in its role.
func renderSample(t *testing.T, sample harness.Sample, spec bootstrapv1.KubeadmConfigSpec, extra ...func(*annotation.Options)) []byte {
	t.Helper()
	in := worker(t, spec, nil)
	if sample.Role == harness.ControlPlane {
		in.Role = payload.Init
	}
	for _, secret := range harness.NewPlaceholderSecrets(sample) {
		in.Sources[payload.Source{Kind: payload.Secret, Name: secret.Name}] = secret.Data
	}
	options, errs := annotation.Parse(sample.Config.Annotations)
	harness.Must(t, errs.ToAggregate())
	for _, edit := range extra {
		edit(&options)
	}
	return render(t, in, options)
}

func disableJinja(options *annotation.Options) { options.NoJinja = true }

func TestConsumerCasesGiveTheResultThatTheirFirstLineStates(t *testing.T) {
	t.Parallel()
	const kubeadmCommand = "kubeadm join --config " + joinConfigPath + "  && echo success > /run/cluster-api/bootstrap-success.complete"
	expectContent := func(providerTransform providerTransform, path, expected string) func(*testing.T, []byte) {
		return func(t *testing.T, data []byte) {
			assertEqual(t, path, content(harness.CloudInit(t, providerTransform.apply(t, data))[0], path), expected)
		}
	}
	checks := map[string]func(*testing.T, []byte){
		"command-ends-in-tag": func(t *testing.T, data []byte) {
			assertEqual(t, "runcmd", harness.CloudInit(t, kubeVirt.apply(t, data))[0].Modules["runcmd"], toAnySlice("hostnamectl set-hostname node-1", kubeadmCommand))
		},
		"raw-block": expectContent(kubeVirt, "/usr/local/bin/inspect.sh",
			"#!/bin/bash\necho ${#items[@]}; ctr c info x --format '{{.Name}}'echo done\n"),
		"trailing-space-and-tag": expectContent(kubeVirt, "/etc/node-name", "trailing space \nname=NODE-1\nend\n"),
		"hostname-beside-go-template": expectContent(nutanix, "/usr/local/bin/inspect.sh",
			"#!/bin/bash\nhostnamectl set-hostname node-1\ncrictl inspect -o go-template --template '{{.status.id}}' x\n"),
		"ignition-placeholder": func(t *testing.T, data []byte) {
			assertEqual(t, "file", runIgnition(t, ironCore.apply(t, data))["/etc/kubelet.yaml"],
				"kind: KubeletConfiguration\nproviderID: \"metal://node-1\"\nevictionHard:\n  memory.available: \"100Mi\"\n")
		},
		"fail-fast": func(t *testing.T, data []byte) {
			node, err := interpretLikeDocker(data)
			harness.Must(t, err)
			printed, failure, succeeded := runScripts(t, "sh", node.commands)
			assertEqual(t, "outcome", []any{printed, failure, succeeded}, []any{"join", "", true})
		},
	}
	samples := harness.Samples(t, "testdata/consumers/*.yaml")
	assertEqual(t, "case count", len(samples), len(checks))
	for _, sample := range samples {
		name := strings.TrimSuffix(strings.TrimPrefix(sample.Name, "consumers-"), "-worker")
		t.Run(name, func(t *testing.T) { checks[name](t, renderSample(t, sample, sample.Config.Spec)) })
	}
}

func TestEveryTransformPreservesTheCases(t *testing.T) {
	t.Parallel()
	checkTransforms(t, harness.Samples(t, "testdata/*/*.yaml"))
}

func TestEveryTransformPreservesTheCorpus(t *testing.T) {
	t.Parallel()
	checkTransforms(t, harness.Corpus(t))
}

func checkTransforms(t *testing.T, samples []harness.Sample) {
	t.Helper()
	var cloudConfigs, ignitionConfigs []harness.Sample
	for _, sample := range samples {
		if sample.Config.Spec.Format == bootstrapv1.Ignition {
			ignitionConfigs = append(ignitionConfigs, sample)
		} else {
			cloudConfigs = append(cloudConfigs, sample)
		}
	}
	forEachTransform(t, []providerTransform{kubeVirt, cloudStack, nutanix, harvester}, func(t *testing.T, providerTransform providerTransform) {
		checkCloudConfigTransform(t, cloudConfigs, providerTransform)
	})
	t.Run("Docker shell-per-entry", func(t *testing.T) {
		for _, sample := range cloudConfigs {
			spec := sample.Config.Spec
			spec.BootCommands, spec.Users, spec.Mounts, spec.NTP, spec.DiskSetup = nil, nil, nil, bootstrapv1.NTP{}, bootstrapv1.DiskSetup{}
			if hasRawBlock(sample) {
				continue
			}
			actual, err := interpretLikeDocker(renderSample(t, sample, spec))
			harness.Must(t, err)
			expected, err := interpretLikeDocker(renderSample(t, sample, spec, disableJinja))
			harness.Must(t, err)
			assertEqual(t, sample.Name+" commands", actual.commands, expected.commands)
			for path, text := range expected.files {
				assertEqual(t, sample.Name+" "+path, parseIfKubeadmConfig(t, path, actual.files[path]), parseIfKubeadmConfig(t, path, text))
			}
		}
	})
	forEachTransform(t, []providerTransform{ironCore, proxmox}, func(t *testing.T, providerTransform providerTransform) {
		for _, sample := range ignitionConfigs {
			data := renderSample(t, sample, sample.Config.Spec)
			expected, actual := runIgnition(t, data), runIgnition(t, providerTransform.apply(t, data))
			for key, value := range expected {
				if text, isFile := value.(string); isFile && providerTransform.name == ironCore.name {
					value = strings.ReplaceAll(text, "$${METAL_HOSTNAME}", harness.NodeHostname)
				}
				if key != "storage" || providerTransform.name != ironCore.name {
					assertEqual(t, sample.Name+" "+key, actual[key], value)
				}
			}
		}
	})
}

// hasRawBlock reports whether a sample differs from its source text without Jinja: a payload has no raw markers.
func hasRawBlock(sample harness.Sample) bool {
	return strings.Contains(fmt.Sprint(sample.Config.Spec.Files), "endraw")
}

// checkCloudConfigTransform expects the result of the unmodified payload, or
// that of one with jinja: "false" if the treatment drops the Jinja header.
func checkCloudConfigTransform(t *testing.T, samples []harness.Sample, providerTransform providerTransform) {
	t.Helper()
	var (
		names    []string
		payloads [][]byte
	)
	for _, sample := range samples {
		data := renderSample(t, sample, sample.Config.Spec)
		treated, reference := providerTransform.apply(t, data), data
		if !strings.HasPrefix(string(treated), "## template: jinja") {
			if hasRawBlock(sample) {
				continue
			}
			reference = providerTransform.apply(t, renderSample(t, sample, sample.Config.Spec, disableJinja))
		}
		names, payloads = append(names, sample.Name), append(payloads, reference, treated)
	}
	configs := harness.CloudInit(t, payloads...)
	for i, name := range names {
		expected, actual := configs[2*i], configs[2*i+1]
		assertEqual(t, name+" errors", expected.Error+actual.Error, "")
		if users, _ := actual.Modules["users"].([]any); providerTransform.name == kubeVirt.name && len(users) > 0 {
			assertEqual(t, name+" added user", at(users, len(users)-1, "name"), kubeVirtUser)
			if actual.Modules["users"] = users[:len(users)-1]; len(users) == 1 {
				delete(actual.Modules, "users")
			}
		}
		for _, config := range []harness.CloudConfig{expected, actual} {
			files, _ := config.Modules["write_files"].([]any)
			for _, file := range files {
				fields := file.(map[string]any)
				fields["content"] = parseIfKubeadmConfig(t, fields["path"].(string), fields["content"].(string))
			}
		}
		assertEqual(t, name, actual.Modules, expected.Modules)
	}
}

// parseIfKubeadmConfig returns the documents of kubeadm's configuration file, or the text of any other file.
func parseIfKubeadmConfig(t *testing.T, path, text string) any {
	t.Helper()
	if !strings.HasPrefix(path, "/run/kubeadm/kubeadm") {
		return text
	}
	var documents []any
	for document := range strings.SplitSeq(text, "---\n") {
		documents = append(documents, parse[any](t, document))
	}
	return documents
}

// A template for another program, such as Ansible, is valid Jinja that must arrive unexpanded.
func TestJinjaArrivesAsWrittenWhereNothingRunsIt(t *testing.T) {
	t.Parallel()
	var pieces []string
	for _, piece := range append([]string{"${#a[@]}", "{{.Name}}", "\r\n"}, validJinja...) {
		if !strings.Contains(piece, "endraw") && piece != hostnameTag {
			pieces = append(pieces, piece)
		}
	}
	var (
		specs    []bootstrapv1.KubeadmConfigSpec
		payloads [][]byte
	)
	for seed := range 150 {
		source, where := seeded(seed).join(pieces, 5), fmt.Sprint("seed ", seed)
		spec := bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{Path: "/a", Content: source}}, PreKubeadmCommands: []string{source}}
		spec.JoinConfiguration.SkipPhases = []string{source}
		data := render(t, worker(t, spec, nil), annotation.Options{})
		node, err := interpretLikeDocker(data)
		harness.Must(t, err)
		assertEqual(t, where+" Docker", []string{node.files["/a"], node.commands[0]}, []string{withFinalNewline(source), source})
		for _, providerTransform := range noJinjaTreatments {
			specs, payloads = append(specs, spec), append(payloads, providerTransform.apply(t, data))
		}
	}
	for i, config := range harness.CloudInit(t, payloads...) {
		source := specs[i].PreKubeadmCommands[0]
		assertEqual(t, "file", content(config, "/a"), withFinalNewline(source))
		assertEqual(t, "command", at(config.Modules, "runcmd", 0), source)
		checkKubeadm(t, "kubeadm", content(config, joinConfigPath), specs[i].JoinConfiguration)
	}
}

func TestALargeFileOfShortLinesSurvivesEveryTransform(t *testing.T) {
	t.Parallel()
	for _, line := range []string{"a  {{ .Values.b }}\n", "        indented\r\n"} {
		source := hostnameTag + strings.Repeat(line, 8000) + hostnameTag + "\n"
		spec := bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{Path: "/a", ContentFrom: fromData("a")}}}
		data := render(t, worker(t, spec, map[string][]byte{"a": []byte(source)}), annotation.Options{})
		node, err := interpretLikeDocker(data)
		if err != nil || node.files["/a"] != source {
			t.Errorf("lines of %q do not reach the Docker provider unchanged: %v", line, err)
		}
		treatments := []providerTransform{unmodified, kubeVirt, cloudStack, nutanix}
		var payloads [][]byte
		for _, providerTransform := range treatments {
			payloads = append(payloads, providerTransform.apply(t, data))
		}
		for i, config := range harness.CloudInit(t, payloads...) {
			if content(config, "/a") != strings.ReplaceAll(source, hostnameTag, harness.NodeHostname) {
				t.Errorf("%s changes lines of %q: %s", treatments[i].name, line, config.Error)
			}
		}
	}
}

func TestTheIndentFilterFollowsKubeVirtsIndentation(t *testing.T) {
	t.Parallel()
	spec := bootstrapv1.KubeadmConfigSpec{Files: []bootstrapv1.File{{Path: "/a", Content: `{{ "a\nb" | indent(8) }}`}}}
	data := render(t, worker(t, spec, nil), annotation.Options{})
	configs := harness.CloudInit(t, data, kubeVirt.apply(t, data))
	assertEqual(t, "files", []any{content(configs[0], "/a"), content(configs[1], "/a")}, toAnySlice("a\n  b\n", "a\nb\n"))
}

func TestAnUnmatchedEndrawIsText(t *testing.T) {
	t.Parallel()
	spec := bootstrapv1.KubeadmConfigSpec{PreKubeadmCommands: []string{"{% endraw %} {{ 'a\"' | upper }}"}}
	config := harness.CloudInit(t, render(t, worker(t, spec, nil), annotation.Options{}))[0]
	assertEqual(t, "command", at(config.Modules, "runcmd", 0), `{% endraw %} A"`)
}

func TestAPlaceholderStaysVisibleInEveryIgnitionFile(t *testing.T) {
	t.Parallel()
	for placeholder, encoded := range map[string]string{
		"$${METAL_HOSTNAME}": "%24%24%7BMETAL_HOSTNAME%7D", "PROVIDER_ID": "PROVIDER_ID", "ds.meta_data.failuredomain": "ds.meta_data.failuredomain",
	} {
		spec := bootstrapv1.KubeadmConfigSpec{Format: bootstrapv1.Ignition, Files: []bootstrapv1.File{{Path: "/a", ContentFrom: fromData("a")}}}
		for _, version := range ignitionVersions {
			data := render(t, worker(t, spec, map[string][]byte{"a": []byte(strings.Repeat(" ", 100) + placeholder)}), annotation.Options{IgnitionVersion: version})
			if !strings.Contains(string(data), encoded) {
				t.Errorf("version %q hides %s", version, placeholder)
			}
		}
	}
}
