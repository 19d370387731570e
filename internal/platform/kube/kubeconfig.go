package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// WorkloadConfig parses an untrusted kubeconfig, which any user of the namespace may have written. Its
// errors never quote the kubeconfig.
func WorkloadConfig(secret *corev1.Secret, key string) (*rest.Config, error) {
	data, ok := secret.Data[key]
	if !ok {
		return nil, fmt.Errorf("there is no key %q; the keys present are [%s]", key, strings.Join(slices.Sorted(maps.Keys(secret.Data)), ", "))
	}
	kubeconfig, err := clientcmd.Load(data)
	if err == nil {
		err = clientcmdapi.MinifyConfig(kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("key %q is not a kubeconfig with a current context", key)
	}
	if err := rejectLocalAccess(kubeconfig); err != nil {
		return nil, fmt.Errorf("key %q is refused, as %w", key, err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*kubeconfig, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("key %q is an incomplete or inconsistent kubeconfig", key)
	}
	moveUserOutOfURL(config)
	return config, nil
}

// moveUserOutOfURL prevents a password in the server's URL from being logged with each request. As in
// net/http, the URL's credentials take precedence over any token.
func moveUserOutOfURL(config *rest.Config) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil || server.User == nil {
		return
	}
	config.Username = server.User.Username()
	config.BearerToken = ""
	config.Password, _ = server.User.Password()
	server.User = nil
	config.Host = server.String()
}

// rejectLocalAccess prevents a kubeconfig from running a program in bootstream's pod, or from sending
// the pod's credentials to a server that its author chose.
func rejectLocalAccess(kubeconfig *clientcmdapi.Config) error {
	for _, user := range kubeconfig.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil {
			return errors.New("its user would run a command or plugin (exec, auth-provider): embed a certificate or token")
		}
		if user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "" {
			return errors.New("its user would read a local file (tokenFile, client-certificate, client-key): embed the data")
		}
	}
	for _, cluster := range kubeconfig.Clusters {
		if cluster.CertificateAuthority != "" {
			return errors.New("its cluster would read a local file (certificate-authority): embed the data")
		}
	}
	return nil
}
