// Package initlock defines the format of the lock that lets one Machine of a cluster run kubeadm init. The format is
// upstream's, so the two providers exclude each other.
package initlock

import (
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	nameSuffix = "-lock"
	dataKey    = "lock-information"
)

type lockInformation struct {
	MachineName string `json:"machineName"`
}

// Name returns the name of the cluster's lock, a ConfigMap in the cluster's namespace.
func Name(cluster string) string { return cluster + nameSuffix }

// ClusterOf is the inverse of Name.
func ClusterOf(configMap string) (string, bool) { return strings.CutSuffix(configMap, nameSuffix) }

// Holder returns the Machine that holds the lock, or false if the ConfigMap is not a lock.
func Holder(lock *corev1.ConfigMap) (string, bool) {
	var info lockInformation
	err := json.Unmarshal([]byte(lock.Data[dataKey]), &info)
	return info.MachineName, err == nil && info.MachineName != ""
}

// SetHolder makes the ConfigMap a lock that the Machine holds.
func SetHolder(lock *corev1.ConfigMap, machine string) {
	encoded, _ := json.Marshal(lockInformation{MachineName: machine}) //nolint:errchkjson // A string always encodes.
	lock.Data = map[string]string{dataKey: string(encoded)}
}
