package watcher

import (
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

// resolveKubeconfig chooses how to reach the workload cluster.
func (reader *trackingReader) resolveKubeconfig(cluster *entry[cachedCluster]) snapshot.Kubeconfig {
	kamajiKey := func() (string, conditions.Cause) {
		controlPlane, cause := reader.getControlPlane(cluster)
		if controlPlane == nil {
			return "", cause
		}
		return controlPlane.value.kubeconfigKey, cause
	}
	return cluster.value.kubeconfig.Resolve(kamajiKey, func(secret string) snapshot.Version {
		return reader.session.caches.secrets.getEntry(reader, cluster.namespace, secret).getVersion()
	})
}
