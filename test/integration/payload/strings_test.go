package payload_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// awkward are pieces that mean something to YAML, to a shell, or nearly to
// Jinja. No run of them makes a valid Jinja tag.
var awkward = []string{
	"no", "On", "y", "null", "~", "true", "0123", "0x1f", "0o7", "1e3", "1_0", "1:30", "1.5", ".inf", "2001-01-02", "=", "<<", "+", ".",
	" ", "  ", "\t", "\n", "\n\n", "\r\n", "\r", ": ", ":", " #", "-", "- ", "---", "...", "? ", "*", "&a", "!", "|", ">", "%", "@", "`",
	"[", "]", "{ ", ",", "'", `"`, `\`, `\n`, "a", "word", "é", "日本", "😀", "\x00", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\ufeff", "\ufffd",
	"${#a[@]}", "{{.Name}}", "{{ $x }}", "{{range .items}}{{end}}", "{{json .Config}}", "{%s}", "{% endif %}", "{{?", "MIME-Version:",
}

type generator struct{ *rand.Rand }

func seeded(seed int) generator { return generator{rand.New(rand.NewPCG(1, uint64(seed)))} }

func (g generator) pick(from []string) string { return from[g.IntN(len(from))] }

func (g generator) join(from []string, most int) string {
	var text strings.Builder
	for range 1 + g.IntN(most) {
		text.WriteString(g.pick(from))
	}
	return text.String()
}

func (g generator) text() string { return g.join(awkward, 5) }

func (g generator) binary() []byte {
	data := []byte{0}
	for limit := []int{128, 256}[g.IntN(2)]; g.IntN(20) > 0; {
		data = append(data, byte(g.IntN(limit)))
	}
	return data
}

func (g generator) spec() bootstrapv1.KubeadmConfigSpec {
	list := func() []string { return []string{g.text(), g.text()} }
	spec := bootstrapv1.KubeadmConfigSpec{
		Files: []bootstrapv1.File{
			{Path: "/text", Content: g.text()}, {Path: "/binary", ContentFrom: fromData("binary")},
		},
		BootCommands: list(), PreKubeadmCommands: list(), PostKubeadmCommands: list(),
		Users: []bootstrapv1.User{{
			Name: g.text(), Gecos: g.text(), Groups: g.text(), HomeDir: g.text(), Shell: g.text(), Passwd: g.text(),
			PrimaryGroup: g.text(), Sudo: g.text(), SSHAuthorizedKeys: []string{g.text()},
		}},
		NTP:    bootstrapv1.NTP{Servers: list()},
		Mounts: []bootstrapv1.MountPoints{list()},
		DiskSetup: bootstrapv1.DiskSetup{
			Partitions: []bootstrapv1.Partition{{Device: strings.Repeat(g.text(), []int{1, 1, 1, 200}[g.IntN(4)]), Layout: new(true)}},
			Filesystems: []bootstrapv1.Filesystem{{
				Device: g.text(), Filesystem: g.text(), Label: g.text(), Partition: g.text(), ReplaceFS: g.text(), ExtraOpts: list(),
			}},
		},
	}
	spec.JoinConfiguration.NodeRegistration = bootstrapv1.NodeRegistrationOptions{
		Name: g.text(), KubeletExtraArgs: []bootstrapv1.Arg{{Name: g.text(), Value: new(g.text())}},
	}
	spec.JoinConfiguration.SkipPhases = list()
	return spec
}

func withFinalNewline(text string) string { return strings.TrimSuffix(text, "\n") + "\n" }

func toAnySlice(values ...string) []any {
	list := make([]any, len(values))
	for i, value := range values {
		list[i] = value
	}
	return list
}

func checkKubeadm(t *testing.T, where string, config any, expected bootstrapv1.JoinConfiguration) {
	t.Helper()
	text, _ := config.(string)
	actual := parse[bootstrapv1.JoinConfiguration](t, text)
	actual.NodeRegistration.Taints = nil
	assertEqual(t, where+" nodeRegistration", actual.NodeRegistration, expected.NodeRegistration)
	assertEqual(t, where+" skipPhases", at(parse[any](t, text), "skipPhases"), toAnySlice(expected.SkipPhases...))
}

func TestEveryStringReachesCloudInitUnchanged(t *testing.T) {
	t.Parallel()
	forEachTransform(t, []providerTransform{unmodified, kubeVirt, nutanix, harvester}, checkCloudConfigStrings)
}

// unquotedByYAMLv2 matches the strings that yaml.v2 writes without quotes, whatever
// their style in the payload, and that cloud-init then reads as another type.
var unquotedByYAMLv2 = regexp.MustCompile(`(?m)(?:[-:] |^  )(?:=|<<):?$|^  \? [\d_]+$`)

func checkCloudConfigStrings(t *testing.T, providerTransform providerTransform) {
	var (
		specs    []bootstrapv1.KubeadmConfigSpec
		binaries []string
		payloads [][]byte
	)
	for seed := range 300 {
		g := seeded(seed)
		spec, binary := g.spec(), g.binary()
		// cloud-init resolves a path and an owner as it writes, so these are checked as YAML gave them.
		spec.Files = append(spec.Files, bootstrapv1.File{Path: "/" + strings.ReplaceAll(g.text(), "\x00", "0"), Owner: g.text(), Permissions: g.text()})
		specs, binaries = append(specs, spec), append(binaries, string(binary))
		options := annotation.Options{NoJinja: seed%5 == 0, Gzip: seed%7 == 0 && providerTransform.acceptsGzip}
		payloads = append(payloads, providerTransform.apply(t, render(t, worker(t, spec, map[string][]byte{"binary": binary}), options)))
	}
	for seed, config := range harness.CloudInit(t, payloads...) {
		where, spec := fmt.Sprint("seed ", seed), specs[seed]
		if providerTransform.name == harvester.name && unquotedByYAMLv2.Match(payloads[seed]) {
			continue
		}
		if config.Error != "" {
			t.Fatalf("%s: %s %s\n%s", where, config.Error, config.Warnings, payloads[seed])
		}
		assertEqual(t, where+" text", content(config, "/text"), withFinalNewline(spec.Files[0].Content))
		assertEqual(t, where+" binary", content(config, "/binary"), binaries[seed])
		checkKubeadm(t, where, content(config, joinConfigPath), spec.JoinConfiguration)
		user, fs, file := spec.Users[0], spec.DiskSetup.Filesystems[0], spec.Files[2]
		assertContains(t, where, config.Modules, map[string]any{
			"write_files": []any{nil, nil, map[string]any{"path": file.Path, "owner": file.Owner, "permissions": file.Permissions}},
			"bootcmd":     toAnySlice(spec.BootCommands...),
			"runcmd":      append(append(toAnySlice(spec.PreKubeadmCommands...), nil), toAnySlice(spec.PostKubeadmCommands...)...),
			"users": []any{map[string]any{
				"name": user.Name, "gecos": user.Gecos, "groups": user.Groups, "homedir": user.HomeDir, "shell": user.Shell, "passwd": user.Passwd,
				"primary_group": user.PrimaryGroup, "sudo": user.Sudo, "ssh_authorized_keys": toAnySlice(user.SSHAuthorizedKeys...),
			}},
			"ntp":        map[string]any{"servers": toAnySlice(spec.NTP.Servers...)},
			"mounts":     []any{toAnySlice(spec.Mounts[0]...)},
			"disk_setup": map[string]any{spec.DiskSetup.Partitions[0].Device: map[string]any{"layout": true}},
			"fs_setup": []any{map[string]any{
				"device": fs.Device, "filesystem": fs.Filesystem, "label": fs.Label, "partition": fs.Partition,
				"replace_fs": fs.ReplaceFS, "extra_opts": toAnySlice(fs.ExtraOpts...),
			}},
		})
	}
}

func TestEveryStringReachesTheDockerProviderUnchanged(t *testing.T) {
	t.Parallel()
	for seed := range 300 {
		g, where := seeded(seed), fmt.Sprint("seed ", seed)
		generated, binary := g.spec(), g.binary()
		spec := bootstrapv1.KubeadmConfigSpec{
			Files: generated.Files, PreKubeadmCommands: generated.PreKubeadmCommands, JoinConfiguration: generated.JoinConfiguration,
		}
		node, err := interpretLikeDocker(render(t, worker(t, spec, map[string][]byte{"binary": binary}), annotation.Options{}))
		harness.Must(t, err)
		assertEqual(t, where+" text", node.files["/text"], withFinalNewline(spec.Files[0].Content))
		assertEqual(t, where+" binary", node.files["/binary"], string(binary))
		assertEqual(t, where+" commands", node.commands[:2], spec.PreKubeadmCommands)
		checkKubeadm(t, where, node.files[joinConfigPath], spec.JoinConfiguration)
	}
}

func TestEveryStringReachesIgnitionUnchanged(t *testing.T) {
	t.Parallel()
	forEachTransform(t, ignitionTreatments, checkIgnitionStrings)
}

func checkIgnitionStrings(t *testing.T, providerTransform providerTransform) {
	for seed := range 200 {
		g, where := seeded(seed), fmt.Sprint("seed ", seed)
		spec, binary := g.spec(), g.binary()
		fs := bootstrapv1.Filesystem{Device: "/dev/d" + g.text(), Filesystem: "btrfs", Label: g.text(), ExtraOpts: []string{g.text()}}
		spec.Format, spec.BootCommands, spec.Mounts, spec.NTP = bootstrapv1.Ignition, nil, nil, bootstrapv1.NTP{}
		spec.DiskSetup = bootstrapv1.DiskSetup{Filesystems: []bootstrapv1.Filesystem{fs}}
		spec.Users[0].Name = "ops"
		user, version := spec.Users[0], ignitionVersions[seed%len(ignitionVersions)]
		if !providerTransform.acceptsIgnition3 {
			version = ""
		}
		data := render(t, worker(t, spec, map[string][]byte{"binary": binary}), annotation.Options{IgnitionVersion: version})
		node := runIgnition(t, providerTransform.apply(t, data))

		checkKubeadm(t, where, node["/etc/kubeadm.yml"], spec.JoinConfiguration)
		for _, commands := range [][]string{spec.PreKubeadmCommands, spec.PostKubeadmCommands} {
			if !strings.Contains(node["/etc/kubeadm.sh"].(string), "\n"+strings.Join(commands, "\n")+"\n") {
				t.Errorf("%s: the script lacks %q", where, commands)
			}
		}
		filesystem := map[string]any{"device": fs.Device, "label": fs.Label, "options": toAnySlice(fs.ExtraOpts...)}
		if version == "" {
			filesystem = map[string]any{"mount": filesystem}
		}
		assertContains(t, where, node, map[string]any{
			"/text": withFinalNewline(spec.Files[0].Content), "/binary": string(binary),
			"/etc/sudoers.d/ops": withFinalNewline("ops " + user.Sudo),
			"storage":            map[string]any{"filesystems": []any{filesystem}},
			"passwd": map[string]any{"users": []any{map[string]any{
				"gecos": user.Gecos, "homeDir": user.HomeDir, "shell": user.Shell, "passwordHash": user.Passwd,
				"primaryGroup": user.PrimaryGroup, "sshAuthorizedKeys": toAnySlice(user.SSHAuthorizedKeys...),
			}}},
		})
	}
}
