// Package plan is the format-independent description of a node's bootstrap data. Each payload format
// is an encoder of a Node.
package plan

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// Node is a spec with every reference resolved and every default filled in.
type Node struct {
	// Files are written in this order.
	Files   []File
	Kubeadm Kubeadm
	// Users hold their passwords inline.
	Users  []bootstrapv1.User
	NTP    bootstrapv1.NTP
	Disks  bootstrapv1.DiskSetup
	Mounts []bootstrapv1.MountPoints

	BootCommands, PreCommands, PostCommands []string
	// FailFast ends the bootstrap at the first command that fails.
	FailFast bool
}

// Kubeadm is the one run of kubeadm that makes the machine a node.
type Kubeadm struct {
	// Init is false for a join.
	Init      bool
	Config    yamlnode.Stream
	Verbosity *int32
}

// File is a file to write.
type File struct {
	// Field is the path of the field that declares the file, for error messages.
	Field                    *field.Path
	Path, Owner, Permissions string
	Append                   *bool
	// Encoding is empty for text, Base64 or GzipBase64, so Content is always UTF-8.
	Encoding bootstrapv1.Encoding
	Content  string
	// YAML replaces Content in a file that bootstream generates.
	YAML yamlnode.Stream
}

// DeniesSudo reports whether a user's sudo is cloud-init's word for "no rule".
// Taken as a rule, it would be a syntax error in sudoers.
func DeniesSudo(user bootstrapv1.User) bool { return user.Sudo == "false" || user.Sudo == "False" }
