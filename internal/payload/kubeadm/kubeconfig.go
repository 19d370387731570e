package kubeadm

import (
	"cmp"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// DiscoveryKubeconfig returns the kubeconfig that file discovery reads.
func DiscoveryKubeconfig(from bootstrapv1.FileDiscoveryKubeConfig) (yamlnode.Stream, error) {
	const name = "default"
	document, err := yamlnode.FromObject(clientcmdv1.Config{
		CurrentContext: name,
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: buildAuthInfo(from.User)}},
		Clusters: []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{
			Server:                   from.Cluster.Server,
			TLSServerName:            from.Cluster.TLSServerName,
			InsecureSkipTLSVerify:    ptr.Deref(from.Cluster.InsecureSkipTLSVerify, false),
			CertificateAuthorityData: from.Cluster.CertificateAuthorityData,
			ProxyURL:                 from.Cluster.ProxyURL,
		}}},
	})
	return yamlnode.Stream{document}, err
}

func buildAuthInfo(user bootstrapv1.KubeConfigUser) clientcmdv1.AuthInfo {
	var info clientcmdv1.AuthInfo
	if provider := user.AuthProvider; provider.IsDefined() {
		info.AuthProvider = &clientcmdv1.AuthProviderConfig{Name: provider.Name, Config: provider.Config}
	}
	if exec := user.Exec; exec.IsDefined() {
		info.Exec = &clientcmdv1.ExecConfig{
			APIVersion:         cmp.Or(exec.APIVersion, "client.authentication.k8s.io/v1"),
			Command:            exec.Command,
			Args:               exec.Args,
			ProvideClusterInfo: ptr.Deref(exec.ProvideClusterInfo, false),
			InteractiveMode:    clientcmdv1.NeverExecInteractiveMode,
		}
		for _, variable := range exec.Env {
			info.Exec.Env = append(info.Exec.Env, clientcmdv1.ExecEnvVar(variable))
		}
	}
	return info
}
