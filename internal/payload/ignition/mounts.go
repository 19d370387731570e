package ignition

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/coreos/go-systemd/v22/unit"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

const maxUnitName = 255

var (
	// filesystemType distinguishes fstab's third field from a mount option. The kubeadm bootstrap provider
	// treats every field after the second as a mount option.
	filesystemType = regexp.MustCompile(`^(auto|none|swap|ext[234]|xfs|btrfs|zfs|f2fs|vfat|exfat|ntfs3?|iso9660|udf|squashfs|` +
		`tmpfs|ramfs|hugetlbfs|bpf|overlay|nfs4?|cifs|smb3|ceph|glusterfs|lustre|efs|virtiofs|9p|fuse(\..+)?)$`)
	kernelDevice = regexp.MustCompile(`^((s|v|h|xv)d[a-z]{1,2}\d*|nvme\d+n\d+(p\d+)?|sr\d+)$`)
	ephemeral    = regexp.MustCompile(`^ephemeral\d+(\.\d+)?$`)
	number       = regexp.MustCompile(`^\d$`)
)

// mount is an entry of spec.mounts.
type mount struct {
	what, where, fstype, options string
	// fsck is true if the entry has an fstab pass number.
	fsck bool
}

func (e *encoder) addMounts() {
	for i, fields := range e.node.Mounts {
		name, contents, err := e.buildMountUnit(fields)
		if err != nil {
			e.reject(e.Spec.Child("mounts").Index(i), err.Error())
			continue
		}
		e.addUnit(name, contents)
	}
}

func (e *encoder) buildMountUnit(fields bootstrapv1.MountPoints) (name, contents string, err error) {
	m, err := parseMount(fields)
	if err != nil {
		return "", "", err
	}
	if m.what, err = e.resolveDevice(m); err != nil {
		return "", "", err
	}
	if m.fstype == "swap" {
		name = unit.UnitNamePathEscape(m.what) + ".swap"
		contents = "[Swap]\n" + formatSetting("What", m.what)
	} else {
		name = unit.UnitNamePathEscape(m.where) + ".mount"
		contents = m.formatUnitSection(fields[0]) + "\n[Mount]\n" + formatSetting("What", m.what) + formatSetting("Where", m.where) + formatSetting("Type", m.fstype)
	}
	if len(name) > maxUnitName {
		return "", "", errors.New("the path is too long for the name of a systemd unit")
	}
	return name, contents + formatSetting("Options", m.options) + "\n[Install]\nWantedBy=multi-user.target\n", nil
}

func (m mount) formatUnitSection(source string) string {
	section := "[Unit]\n" + formatSetting("Description", "Mount "+source)
	if m.fsck && strings.HasPrefix(m.what, "/dev/") {
		fsck := "systemd-fsck@" + unit.UnitNamePathEscape(m.what) + ".service"
		section += formatSetting("Requires", fsck) + formatSetting("After", fsck)
	}
	return section
}

func formatSetting(name, value string) string {
	if value == "" {
		return ""
	}
	return name + "=" + strings.ReplaceAll(value, "%", "%%") + "\n"
}

func parseMount(fields []string) (mount, error) {
	if len(fields) < 2 {
		return mount{}, errors.New("a mount needs a device and a mount point")
	}
	if slices.ContainsFunc(fields, isInvalidInUnit) {
		return mount{}, errors.New("a field must be one line, with no space at either end and no backslash at its end")
	}
	m, rest := mount{what: fields[0], where: path.Clean(fields[1])}, fields[2:]
	hasDump := len(rest) > 2 && number.MatchString(rest[2])
	if len(rest) > 0 && (filesystemType.MatchString(rest[0]) || hasDump) {
		if rest[0] != "auto" && rest[0] != "none" {
			m.fstype = rest[0]
		}
		if rest = rest[1:]; hasDump {
			m.fsck = len(rest) > 2 && rest[2] != "0"
			rest = rest[:1]
		}
	}
	if m.options = strings.Join(rest, ","); !path.IsAbs(m.where) && m.fstype != "swap" {
		return mount{}, errors.New("a mount point must be an absolute path")
	}
	return m, nil
}

func isInvalidInUnit(value string) bool {
	return strings.ContainsFunc(value, unicode.IsControl) || strings.TrimSpace(value) != value || strings.HasSuffix(value, `\`)
}

// resolveDevice resolves the ways in which fstab and cloud-init name what to mount.
func (e *encoder) resolveDevice(m mount) (string, error) {
	tag, value, _ := strings.Cut(m.what, "=")
	for _, filesystem := range slices.Backward(e.node.Disks.Filesystems) {
		if name := parseLabel(filesystem); name != "" && (m.what == name || tag == "LABEL" && value == name) {
			if isInvalidInUnit(filesystem.Device) {
				return "", errors.New("the device of the labelled file system cannot be written in a unit")
			}
			return filesystem.Device, nil
		}
	}
	switch {
	case slices.Contains([]string{"LABEL", "UUID", "PARTLABEL", "PARTUUID"}, tag):
		return "/dev/disk/by-" + strings.ToLower(tag) + "/" + udevEscape(strings.Trim(value, `"`)), nil
	case ephemeral.MatchString(m.what):
		return "", errors.New("cloud-init's device aliases do not exist; name the device or its label")
	case kernelDevice.MatchString(m.what):
		return "/dev/" + m.what, nil
	case strings.ContainsAny(m.what, "/:") || !m.isOnBlockDevice():
		return m.what, nil
	}
	return "/dev/disk/by-label/" + udevEscape(m.what), nil
}

func (m mount) isOnBlockDevice() bool {
	return !slices.Contains([]string{"tmpfs", "ramfs", "hugetlbfs", "bpf", "overlay", "virtiofs", "9p", "zfs", "efs"}, m.fstype) &&
		!strings.HasPrefix(m.fstype, "fuse")
}

// udevEscape escapes a label as udev does in /dev/disk.
func udevEscape(name string) string {
	var escaped strings.Builder
	for _, r := range name {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("#+-.:=@_", r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, `\x%02x`, r)
		}
	}
	return escaped.String()
}
