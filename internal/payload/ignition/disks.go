package ignition

import (
	"cmp"
	"fmt"

	v2 "github.com/flatcar/ignition/config/v2_3/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
)

const basicDataGUID = "EBD0A0A2-B9E5-4433-87C0-68B6B72699C7"

var partitionGUIDs = map[string]string{
	bootstrapv1.PartitionTypeLinux:     "0FC63DAF-8483-4772-8E79-3D69D8477DE4",
	bootstrapv1.PartitionTypeLinuxSwap: "0657FD6D-A4AB-43C4-84E5-0933C84B4F4F",
	bootstrapv1.PartitionTypeLinuxRAID: "A19D880F-05FC-4D3B-A006-743F0F84911E",
	bootstrapv1.PartitionTypeLVM:       "E6D6D379-F507-44C2-A23C-238F2A3DF928",
	bootstrapv1.PartitionTypeFat32:     basicDataGUID,
	bootstrapv1.PartitionTypeNTFS:      basicDataGUID,
}

func (e *encoder) addDisks() {
	for i, from := range e.node.Disks.Partitions {
		path := e.Spec.Child("diskSetup", "partitions").Index(i)
		if from.TableType != "" && from.TableType != "gpt" {
			e.reject(path.Child("tableType"), "the partition table is always gpt")
		}
		disk := v2.Disk{Device: from.Device, Partitions: e.buildPartitions(from, path)}
		// As with cloud-init, a disk that is not to be partitioned is not touched.
		disk.WipeTable = ptr.Deref(from.Overwrite, false) && len(disk.Partitions) > 0
		e.check(path, disk)
		e.config.Storage.Disks = append(e.config.Storage.Disks, disk)
	}
}

// buildPartitions numbers the single partition, because spec 3 cannot represent a partition without a number.
func (e *encoder) buildPartitions(disk bootstrapv1.Partition, path *field.Path) []v2.Partition {
	switch layout := disk.DiskLayout; {
	case len(layout) == 0 && !ptr.Deref(disk.Layout, false):
	case len(layout) == 0:
		return []v2.Partition{{Number: 1}}
	case len(layout) > 1 || layout[0].Percentage != 100:
		e.reject(path.Child("diskLayout"), "partitions cannot be sized in percent; give their sizes in additionalConfig")
	case layout[0].PartitionType == bootstrapv1.PartitionTypeLinuxExtended:
		e.reject(path.Child("diskLayout").Index(0).Child("partitionType"), "the table is gpt, which has no extended partitions")
	default:
		return []v2.Partition{{Number: 1, TypeGUID: cmp.Or(partitionGUIDs[layout[0].PartitionType], layout[0].PartitionType)}}
	}
	return nil
}

func (e *encoder) addFilesystems() {
	taken := map[string]bool{"": true, rootFilesystem: true}
	for i, from := range e.node.Disks.Filesystems {
		path := e.Spec.Child("diskSetup", "filesystems").Index(i)
		if from.Partition != "" && from.Partition != "none" {
			e.reject(path.Child("partition"), "device must name the partition itself")
		}
		if from.ReplaceFS != "" {
			e.reject(path.Child("replaceFS"), "a file system cannot be replaced by its type; use overwrite")
		}
		filesystem := v2.Filesystem{Name: parseLabel(from), Mount: &v2.Mount{
			Device: from.Device, Format: from.Filesystem, WipeFilesystem: ptr.Deref(from.Overwrite, false),
			Options: convertStrings[v2.MountOption](from.ExtraOpts),
		}}
		if filesystem.Name != "" {
			filesystem.Mount.Label = new(filesystem.Name)
		}
		if taken[filesystem.Name] {
			filesystem.Name = fmt.Sprintf("filesystem-%d", i)
		}
		taken[filesystem.Name] = true
		e.check(path, filesystem)
		e.config.Storage.Filesystems = append(e.config.Storage.Filesystems, filesystem)
	}
}

// parseLabel reads None as the API documents it: no label.
func parseLabel(filesystem bootstrapv1.Filesystem) string {
	if filesystem.Label == "None" {
		return ""
	}
	return filesystem.Label
}
