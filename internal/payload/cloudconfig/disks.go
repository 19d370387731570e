package cloudconfig

import (
	"slices"
	"strconv"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// partitionTypes are the MBR type codes. cloud-init reads their digits as hexadecimal.
var partitionTypes = map[string]yamlnode.Node{
	bootstrapv1.PartitionTypeLinux:         yamlnode.Plain("83"),
	bootstrapv1.PartitionTypeLinuxSwap:     yamlnode.Plain("82"),
	bootstrapv1.PartitionTypeLinuxExtended: yamlnode.Plain("85"),
	bootstrapv1.PartitionTypeLinuxRAID:     yamlnode.String("fd"),
	bootstrapv1.PartitionTypeLVM:           yamlnode.String("8e"),
	bootstrapv1.PartitionTypeFat32:         yamlnode.String("0c"),
	bootstrapv1.PartitionTypeNTFS:          yamlnode.String("07"),
}

// encodeDisks returns a map keyed by device, so a device's last entry takes precedence.
func encodeDisks(partitions []bootstrapv1.Partition) yamlnode.Map {
	var devices yamlnode.Map
	for i, p := range partitions {
		if slices.ContainsFunc(partitions[i+1:], func(later bootstrapv1.Partition) bool { return later.Device == p.Device }) {
			continue
		}
		var fields yamlnode.Map
		fields.AddString("table_type", p.TableType)
		if len(p.DiskLayout) > 0 {
			fields.Add("layout", encodeList(p.DiskLayout, encodePartition))
		} else {
			fields.AddBool("layout", p.Layout)
		}
		fields.AddBool("overwrite", p.Overwrite)
		devices.Add(p.Device, fields)
	}
	return devices
}

func encodePartition(p bootstrapv1.PartitionSpec) yamlnode.Node {
	percentage := yamlnode.Plain(strconv.Itoa(int(p.Percentage)))
	if p.PartitionType == "" {
		return percentage
	}
	if code, named := partitionTypes[p.PartitionType]; named {
		return yamlnode.List{percentage, code}
	}
	return yamlnode.List{percentage, yamlnode.String(p.PartitionType)}
}

func encodeFilesystem(f bootstrapv1.Filesystem) yamlnode.Node {
	var fields yamlnode.Map
	fields.AddString("label", f.Label)
	fields.AddString("filesystem", f.Filesystem)
	fields.AddString("device", f.Device)
	fields.AddString("partition", f.Partition)
	fields.AddBool("overwrite", f.Overwrite)
	fields.AddString("replace_fs", f.ReplaceFS)
	fields.AddList("extra_opts", yamlnode.Strings(f.ExtraOpts))
	return fields
}
