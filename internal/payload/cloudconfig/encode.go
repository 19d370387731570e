// Package cloudconfig encodes a node's plan for cloud-init and cloudbase-init.
package cloudconfig

import (
	"slices"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

const (
	jinjaHeader = "## template: jinja\n"
	header      = "#cloud-config\n"

	initConfigPath = "/run/kubeadm/kubeadm.yaml"
	joinConfigPath = "/run/kubeadm/kubeadm-join-config.yaml"

	// Writing a file is the only way to create a directory that works on both Linux and Windows.
	placeholderPath = plan.StatusDir + "/placeholder"
	placeholderText = "This file makes its directory exist, on Linux and on Windows."
)

// Document is a cloud-config: a map from cloud-init's modules to their settings.
type Document struct{ modules yamlnode.Map }

// New returns the Document of a plan. The module order determines the scope of a Jinja variable that a
// user sets, so it matches the kubeadm bootstrap provider's order.
func New(node *plan.Node) *Document {
	var modules yamlnode.Map
	modules.Add("write_files", encodeFiles(node))
	modules.AddList("bootcmd", yamlnode.Strings(node.BootCommands))
	modules.Add("runcmd", encodeCommands(node))
	if ntp := encodeNTP(node.NTP); len(ntp) > 0 {
		modules.Add("ntp", ntp)
	}
	modules.AddList("users", encodeList(node.Users, encodeUser))
	if len(node.Disks.Partitions) > 0 {
		modules.Add("disk_setup", encodeDisks(node.Disks.Partitions))
	}
	modules.AddList("fs_setup", encodeList(node.Disks.Filesystems, encodeFilesystem))
	modules.AddList("mounts", encodeList(node.Mounts, func(fields bootstrapv1.MountPoints) yamlnode.Node { return yamlnode.Strings(fields) }))
	return &Document{modules}
}

// Encode returns the user data. With jinja, the node expands the Jinja in it.
func (d *Document) Encode(jinja bool) []byte {
	out := make([]byte, 0, 4<<10)
	if jinja {
		out = append(out, jinjaHeader...)
	}
	return yamldoc.Append(append(out, header...), d.modules, jinja)
}

func encodeList[T any](items []T, encode func(T) yamlnode.Node) yamlnode.List {
	list := make(yamlnode.List, len(items))
	for i, item := range items {
		list[i] = encode(item)
	}
	return list
}

func getConfigPath(kubeadm plan.Kubeadm) string {
	if kubeadm.Init {
		return initConfigPath
	}
	return joinConfigPath
}

func encodeFiles(node *plan.Node) yamlnode.List {
	own := func(path string) plan.File { return plan.File{Path: path, Owner: "root:root", Permissions: "0640"} }
	return append(encodeList(node.Files, func(f plan.File) yamlnode.Node { return encodeFile(f, encodeContent(f)) }),
		encodeFile(own(getConfigPath(node.Kubeadm)), node.Kubeadm.Config),
		encodeFile(own(placeholderPath), yamlnode.String(placeholderText)))
}

func encodeContent(f plan.File) yamlnode.Node {
	switch {
	case f.YAML != nil:
		return f.YAML
	case f.Encoding != "":
		return yamlnode.String(f.Content)
	}
	return yamlnode.Script(f.Content)
}

func encodeFile(f plan.File, content yamlnode.Node) yamlnode.Node {
	fields := make(yamlnode.Map, 0, 6)
	fields.Add("path", yamlnode.String(f.Path))
	fields.AddString("encoding", string(f.Encoding))
	fields.AddString("owner", f.Owner)
	fields.AddString("permissions", f.Permissions)
	fields.AddBool("append", f.Append)
	fields.Add("content", content)
	return fields
}

func encodeCommands(node *plan.Node) yamlnode.List {
	kubeadm := node.Kubeadm.Command(getConfigPath(node.Kubeadm))
	if node.FailFast {
		// One entry, because the Docker provider runs each entry in a shell of its own.
		return yamlnode.List{yamlnode.Lines(node.BuildFailFastEntry(strings.TrimSpace(kubeadm)))}
	}
	return yamlnode.Strings(slices.Concat(node.PreCommands, []string{kubeadm + " && " + plan.ReportSuccess}, node.PostCommands))
}

func encodeNTP(settings bootstrapv1.NTP) yamlnode.Map {
	var fields yamlnode.Map
	fields.AddBool("enabled", settings.Enabled)
	fields.AddList("servers", yamlnode.Strings(settings.Servers))
	return fields
}

func encodeUser(u bootstrapv1.User) yamlnode.Node {
	var fields yamlnode.Map
	fields.Add("name", yamlnode.String(u.Name))
	fields.AddString("passwd", u.Passwd)
	fields.AddString("gecos", u.Gecos)
	fields.AddString("groups", u.Groups)
	fields.AddString("homedir", u.HomeDir)
	fields.AddBool("inactive", u.Inactive)
	fields.AddBool("lock_passwd", u.LockPassword)
	fields.AddString("shell", u.Shell)
	fields.AddString("primary_group", u.PrimaryGroup)
	if plan.DeniesSudo(u) {
		fields.Add("sudo", yamlnode.Bool(false))
	} else {
		fields.AddString("sudo", u.Sudo)
	}
	fields.AddList("ssh_authorized_keys", yamlnode.Strings(u.SSHAuthorizedKeys))
	return fields
}
