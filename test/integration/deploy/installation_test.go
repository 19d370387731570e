package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/harness"
)

var ours = client.MatchingLabels{"cluster.x-k8s.io/provider": "bootstrap-bootstream"}

// installation is applied manifests, and the pods that they ask for.
type installation struct {
	*harness.Env
	nats []*pod
	// natsNames are the DNS names that the StatefulSet gives its pods.
	natsNames []string
	// services has one pod of each Deployment, by its component label.
	services    map[string]*pod
	credentials map[string]*credential
}

// apply installs a kustomization, and removes what an earlier one left.
func apply(t *testing.T, env *harness.Env, dir string) *installation {
	t.Helper()
	kubectl(t, env.Management, "delete", "--namespace="+systemNamespace, "--selector=app.kubernetes.io/name=bootstream",
		"deployments,statefulsets,services,certificates,serviceaccounts")
	kubectl(t, env.Management, "apply", "--kustomize", dir)
	i := &installation{Env: env}
	for _, service := range []string{"watcher", "secret-writer"} {
		harness.WaitUntil(t, "the aggregated role of the "+service, func() error {
			role := &rbacv1.ClusterRole{}
			harness.Must(t, env.Management.Client.Get(t.Context(), client.ObjectKey{Name: "bootstream-system-" + service}, role))
			if len(role.Rules) == 0 {
				return fmt.Errorf("%s has no rules", role.Name)
			}
			return nil
		})
	}
	return i
}

// start runs the installation's pods until the test ends, and waits until they are healthy.
func (i *installation) start(t *testing.T) {
	t.Helper()
	addresses := i.planNATS(t)
	i.issue(t)
	for _, node := range i.nats {
		node.rewrites = append(node.rewrites, addresses...)
		node.start(t, i, "")
	}
	i.startServices(t, addresses)
	for _, node := range i.nats {
		node.waitHealthy(t)
	}
}

// planNATS makes the pods of the StatefulSet, if there is one, and returns the rewrites of their addresses.
func (i *installation) planNATS(t *testing.T) (addresses []string) {
	t.Helper()
	var sets appsv1.StatefulSetList
	harness.Must(t, i.Management.Client.List(t.Context(), &sets, ours))
	for _, set := range sets.Items {
		for ordinal := range *set.Spec.Replicas {
			node := newPod(t, fmt.Sprint(set.Name, "-", ordinal), set.Spec.Template.Spec)
			name := node.name + "." + set.Spec.ServiceName
			for _, port := range node.container.Ports {
				addresses = append(addresses, fmt.Sprint(name, ":", port.ContainerPort), fmt.Sprint("localhost:", node.ports[port.Name]))
			}
			i.nats, i.natsNames = append(i.nats, node), append(i.natsNames, name)
		}
	}
	return addresses
}

func (i *installation) issue(t *testing.T) {
	t.Helper()
	i.credentials = issue(t, i.Management.Client, func(names []string) []string {
		// Only a certificate for every node is good for the one name that they share here.
		if len(names) > 0 && slices.Equal(names, i.natsNames) {
			return []string{"localhost"}
		}
		return names
	})
}

func (i *installation) startServices(t *testing.T, natsAddresses []string) {
	t.Helper()
	var deployments appsv1.DeploymentList
	harness.Must(t, i.Management.Client.List(t.Context(), &deployments, ours))
	i.services = map[string]*pod{}
	for _, deployment := range deployments.Items {
		template := deployment.Spec.Template
		p := newPod(t, deployment.Name, template.Spec)
		p.rewrites = append(p.rewrites, natsAddresses...)
		account := key(template.Spec.ServiceAccountName)
		harness.Must(t, i.Management.Client.Get(t.Context(), account, &corev1.ServiceAccount{}))
		flags := []string{"--kubeconfig=" + i.Management.ServiceAccount(t, account.Namespace, account.Name).KubeconfigFile(t)}
		for port, flag := range map[string]string{"healthz": "--health-addr=", "metrics": "--diagnostics-address=", "history": "--history-address="} {
			if p.ports[port] != 0 {
				flags = append(flags, flag+p.address(port))
			}
		}
		if p.ports["webhook"] != 0 {
			flags = append(flags, fmt.Sprint("--webhook-port=", p.ports["webhook"]))
			i.routeWebhooks(t, template.Labels, p)
		}
		p.start(t, i, harness.Binary(t), flags...)
		i.services[template.Labels["app.kubernetes.io/component"]] = p
	}
	for _, p := range i.services {
		p.waitHealthy(t)
	}
}

// routeWebhooks simulates kube-proxy. The API server still checks the
// certificate against the Service's name.
func (i *installation) routeWebhooks(t *testing.T, podLabels labels.Set, p *pod) {
	t.Helper()
	service := &corev1.Service{Namespace: systemNamespace, Name: "bootstream-webhook"}
	i.update(t, service, func() {
		if !labels.SelectorFromSet(service.Spec.Selector).Matches(podLabels) || service.Spec.Ports[0].TargetPort.String() != "webhook" {
			t.Fatalf("Service %s does not lead to the webhook port of %s", service.Name, p.name)
		}
		service.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"}
	})
	i.injectCA(t, p)
}

// injectCA simulates cert-manager's injector, and points the webhooks at the pod's port.
func (i *installation) injectCA(t *testing.T, p *pod) {
	t.Helper()
	port := new(int32(p.ports["webhook"]))
	// Each Certificate has the name of its Secret.
	authorityOf := func(object client.Object) []byte {
		return encodePEM(i.credential(t, strings.TrimPrefix(object.GetAnnotations()["cert-manager.io/inject-ca-from"], systemNamespace+"/")).authority)
	}
	validation := &admissionv1.ValidatingWebhookConfiguration{Name: "bootstream-system-validation"}
	i.update(t, validation, func() {
		for n := range validation.Webhooks {
			config := &validation.Webhooks[n].ClientConfig
			config.CABundle, config.Service.Port = authorityOf(validation), port
		}
	})
	defaulting := &admissionv1.MutatingWebhookConfiguration{Name: "bootstream-system-defaulting"}
	i.update(t, defaulting, func() {
		config := &defaulting.Webhooks[0].ClientConfig
		config.CABundle, config.Service.Port = authorityOf(defaulting), port
	})
	for _, name := range []string{configsCRD, templatesCRD} {
		crd := &apiextensionsv1.CustomResourceDefinition{Name: name}
		i.update(t, crd, func() {
			config := crd.Spec.Conversion.Webhook.ClientConfig
			config.CABundle, config.Service.Port = authorityOf(crd), port
		})
	}
}

func (i *installation) update(t *testing.T, object client.Object, edit func()) {
	t.Helper()
	update(t, i.Management.Client, object, edit)
}

func update(t *testing.T, c client.Client, object client.Object, edit func()) {
	t.Helper()
	harness.Must(t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		harness.Must(t, c.Get(t.Context(), client.ObjectKeyFromObject(object), object))
		edit()
		return c.Update(t.Context(), object)
	}))
}

func (i *installation) credential(t *testing.T, secret string) *credential {
	t.Helper()
	if i.credentials[secret] == nil {
		t.Fatalf("no Certificate makes the Secret %q", secret)
	}
	return i.credentials[secret]
}

func (i *installation) configMap(t *testing.T, name string) map[string]string {
	t.Helper()
	configMap := &corev1.ConfigMap{}
	harness.Must(t, i.Management.Client.Get(t.Context(), key(name), configMap))
	return configMap.Data
}
