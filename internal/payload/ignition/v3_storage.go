package ignition

import (
	"cmp"
	"path"
	"slices"

	v3 "github.com/coreos/ignition/v2/config/v3_0/types"
	v2 "github.com/flatcar/ignition/config/v2_3/types"
	"k8s.io/utils/ptr"
)

func (t *translator) translateStorage(from v2.Storage, networkd v2.Networkd) v3.Storage {
	return v3.Storage{
		Disks:       mergeByKey(convertEach(from.Disks, t.translateDisk), mergeEntries),
		Raid:        convertEach(from.Raid, translateRAID),
		Filesystems: mergeByKey(convertEach(from.Filesystems, t.translateFilesystem), mergeEntries),
		Files:       mergeByKey(convertEach(slices.Concat(from.Files, buildNetworkdFiles(networkd)), t.translateFile), mergeFileWrites),
		Directories: mergeByKey(convertEach(from.Directories, t.translateDirectory), mergeEntries),
		Links:       mergeByKey(convertEach(from.Links, t.translateLink), mergeEntries),
	}
}

// buildNetworkdFiles are the files that spec 2 writes for its networkd section.
func buildNetworkdFiles(networkd v2.Networkd) []v2.File {
	var files []v2.File
	add := func(name, contents string) {
		if contents != "" {
			files = append(files, newFile("/etc/systemd/network/"+name, defaultMode, v2.FileContents{Source: encodeTextURL(contents)}))
		}
	}
	for _, unit := range networkd.Units {
		add(unit.Name, unit.Contents)
		for _, dropin := range unit.Dropins {
			add(unit.Name+".d/"+dropin.Name, dropin.Contents)
		}
	}
	return files
}

func (t *translator) translateNode(from v2.Node) v3.Node {
	if from.Filesystem != rootFilesystem {
		t.reject("a file, directory or link on a filesystem other than root")
	}
	to := v3.Node{Path: path.Clean(from.Path), Overwrite: from.Overwrite}
	if from.User != nil {
		to.User = v3.NodeUser{ID: from.User.ID, Name: nilIfZero(from.User.Name)}
	}
	if from.Group != nil {
		to.Group = v3.NodeGroup{ID: from.Group.ID, Name: nilIfZero(from.Group.Name)}
	}
	return to
}

// translateFile sets overwrite: spec 2 overwrites an existing file by default, and spec 3 fails the boot instead.
func (t *translator) translateFile(from v2.File) v3.File {
	to := v3.File{Node: t.translateNode(from.Node), Mode: from.Mode}
	contents := v3.FileContents{
		Source: &from.Contents.Source, Compression: nilIfZero(from.Contents.Compression),
		Verification: v3.Verification(from.Contents.Verification),
	}
	if from.Append {
		to.Append = []v3.FileContents{contents}
		to.Overwrite = nil
	} else {
		to.Contents = contents
		to.Overwrite = new(ptr.Deref(from.Overwrite, true))
	}
	return to
}

// mergeFileWrites returns the single file that is equivalent to writing two files to one path in order.
func mergeFileWrites(earlier, later v3.File) v3.File {
	if later.Contents.Source == nil {
		later.Contents = earlier.Contents
		later.Overwrite = earlier.Overwrite
		later.User, later.Group = cmp.Or(later.User, earlier.User), cmp.Or(later.Group, earlier.Group)
		later.Append = append(earlier.Append, later.Append...)
	}
	return later
}

func (t *translator) translateDirectory(from v2.Directory) v3.Directory {
	return v3.Directory{Node: t.translateNode(from.Node), DirectoryEmbedded1: v3.DirectoryEmbedded1(from.DirectoryEmbedded1)}
}

func (t *translator) translateLink(from v2.Link) v3.Link {
	return v3.Link{Node: t.translateNode(from.Node), Target: from.Target, Hard: nilIfZero(from.Hard)}
}

func (t *translator) translateDisk(from v2.Disk) v3.Disk {
	return v3.Disk{Device: path.Clean(from.Device), WipeTable: nilIfZero(from.WipeTable), Partitions: convertEach(from.Partitions, t.translatePartition)}
}

func (t *translator) translatePartition(from v2.Partition) v3.Partition {
	return v3.Partition{
		Number: from.Number, Label: from.Label, GUID: nilIfZero(from.GUID), TypeGUID: nilIfZero(from.TypeGUID),
		StartMiB: t.convertToMebibytes(from.StartMiB, from.Start), SizeMiB: t.convertToMebibytes(from.SizeMiB, from.Size),
		ShouldExist: from.ShouldExist, WipePartitionEntry: nilIfZero(from.WipePartitionEntry),
	}
}

// convertToMebibytes assumes 512-byte sectors, as the transpiler does.
func (t *translator) convertToMebibytes(given, sectors *int) *int {
	const sectorsPerMiB = 2048
	if sectors == nil {
		return given
	}
	if *sectors%sectorsPerMiB != 0 {
		t.reject("a partition size or start that is not a whole number of MiB")
	}
	return new(*sectors / sectorsPerMiB)
}

func translateRAID(from v2.Raid) v3.Raid {
	return v3.Raid{
		Name: from.Name, Level: from.Level, Spares: nilIfZero(from.Spares),
		Devices: convertStrings[v3.Device](from.Devices), Options: convertStrings[v3.RaidOption](from.Options),
	}
}

func (t *translator) translateFilesystem(from v2.Filesystem) v3.Filesystem {
	mount := from.Mount
	if mount == nil {
		t.reject("a filesystem given by its path")
		return v3.Filesystem{}
	}
	if mount.Create != nil {
		t.reject("storage.filesystems.mount.create")
	}
	return v3.Filesystem{
		Device: path.Clean(mount.Device), Format: &mount.Format, Label: mount.Label, UUID: mount.UUID,
		WipeFilesystem: nilIfZero(mount.WipeFilesystem), Options: convertStrings[v3.FilesystemOption](mount.Options),
	}
}
