package snapshot

import (
	"cmp"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
)

// KubeconfigChoice holds the settings of a Cluster that select its workload cluster's kubeconfig.
type KubeconfigChoice struct {
	clusterName, secretName, key string
	// Both are names of unknown annotations. misspelledAnnotation resembles one of the two that select the kubeconfig.
	misspelledAnnotation, unknownAnnotation string
	// kamajiName names the control plane, if it is Kamaji's.
	kamajiName string
}

// NewKubeconfigChoice reads a Cluster's annotations.
func NewKubeconfigChoice(cluster *clusterv1.Cluster) KubeconfigChoice {
	c := KubeconfigChoice{clusterName: cluster.Name}
	if ref := cluster.Spec.ControlPlaneRef; ref.Kind == "KamajiControlPlane" {
		c.kamajiName = ref.Name
	}
	for name, value := range cluster.Annotations {
		switch {
		case name == annotation.KubeconfigSecretName:
			c.secretName = strings.TrimSpace(value)
		case name == annotation.KubeconfigSecretKey:
			c.key = strings.TrimSpace(value)
		case strings.HasPrefix(name, annotation.Prefix+"kube"):
			c.misspelledAnnotation = max(c.misspelledAnnotation, name)
		case strings.HasPrefix(name, annotation.Prefix):
			c.unknownAnnotation = max(c.unknownAnnotation, name)
		}
	}
	return c
}

// KamajiKey returns the key of its admin kubeconfig that a control plane's annotations choose, if any.
func KamajiKey(annotations map[string]string) string {
	return strings.TrimSpace(annotations["kamaji.clastix.io/kubeconfig-secret-key"])
}

// Warning reports an unknown annotation that does not affect the selection.
func (c KubeconfigChoice) Warning() conditions.Cause {
	if c.unknownAnnotation == "" {
		return conditions.Cause{}
	}
	return c.newUnknownAnnotationCause(c.unknownAnnotation)
}

func (c KubeconfigChoice) newUnknownAnnotationCause(name string) conditions.Cause {
	return conditions.NewCause(conditions.InvalidAnnotation, "Cluster %s has the unknown annotation %s; it may have %s and %s",
		c.clusterName, name, annotation.KubeconfigSecretName, annotation.KubeconfigSecretKey)
}

// Resolve selects the kubeconfig by the Cluster's annotations, else by a Kamaji control plane's annotations, else by
// upstream's convention. If the selection cannot be determined, it sets Problem instead of guessing. Each callback is
// called only if its result is needed.
func (c KubeconfigChoice) Resolve(getKamajiKey func() (string, conditions.Cause), getSecretVersion func(secret string) Version) Kubeconfig {
	if c.misspelledAnnotation != "" {
		return Kubeconfig{Problem: c.newUnknownAnnotationCause(c.misspelledAnnotation)}
	}
	if c.secretName == "" && c.key == "" && c.kamajiName != "" {
		key, problem := getKamajiKey()
		if problem.Reason == conditions.KindUnreadable {
			return Kubeconfig{Problem: problem}
		}
		if name := c.kamajiName + "-admin-kubeconfig"; key != "" {
			if version := getSecretVersion(name); version.Exists() {
				return Kubeconfig{SecretName: name, Key: key, Version: version}
			}
		}
	}
	k := Kubeconfig{SecretName: cmp.Or(c.secretName, secret.Name(c.clusterName, secret.Kubeconfig)), Key: cmp.Or(c.key, secret.KubeconfigDataName)}
	if k.Version = getSecretVersion(k.SecretName); !k.Version.Exists() {
		k.Problem = conditions.NewCause(conditions.InvalidKubeconfig, "Kubeconfig Secret %s does not exist, so no bootstrap token can be made or kept valid", k.SecretName)
	}
	return k
}
