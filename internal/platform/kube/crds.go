package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	// crdGracePeriod allows for an installation whose CRDs are applied after its pods.
	crdGracePeriod  = 30 * time.Second
	crdPollInterval = 500 * time.Millisecond
	// discoveryTimeout bounds one check of all the required CRDs.
	discoveryTimeout = 10 * time.Second
)

// WaitForCRDs returns nil once the API server serves KubeadmConfigs, Clusters and Machines.
// It returns an error that names the missing ones if the server has reported them missing for
// crdGracePeriod. It waits for an unavailable server until ctx ends. Discovery needs no RBAC rule.
func WaitForCRDs(ctx context.Context, config *rest.Config) error {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	var missingSince time.Time
	log := klog.FromContext(ctx)
	unavailableLog, missingLog := rate.Sometimes{Interval: 30 * time.Second}, rate.Sometimes{Interval: crdGracePeriod}
	return wait.PollUntilContextCancel(ctx, crdPollInterval, true, func(ctx context.Context) (bool, error) {
		missing, err := findMissingResources(ctx, client.RESTClient(), Configs, Clusters, Machines)
		switch {
		case ctx.Err() != nil:
			return false, ctx.Err()
		case err != nil:
			missingSince = time.Time{}
			unavailableLog.Do(func() { log.Error(err, "Waiting for the API server") })
			return false, nil //nolint:nilerr // The next poll retries.
		case len(missing) == 0:
			return true, nil
		case missingSince.IsZero():
			missingSince = time.Now()
		}
		err = fmt.Errorf("the API server at %s does not serve %s: install the missing CustomResourceDefinitions (CRDs), or choose the management cluster with --kubeconfig",
			config.Host, strings.Join(missing, ", "))
		if time.Since(missingSince) >= crdGracePeriod {
			return false, err
		}
		missingLog.Do(func() { log.Error(err, "Waiting for the CRDs", "timeout", crdGracePeriod) })
		return false, nil
	})
}

// findMissingResources returns those of resources that discovery does not list, as RESOURCE.GROUP/VERSION.
func findMissingResources(ctx context.Context, client rest.Interface, resources ...schema.GroupVersionResource) (missing []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	for _, resource := range resources {
		// The discovery client's own methods take no context.
		var served metav1.APIResourceList
		if err := client.Get().AbsPath("/apis", resource.Group, resource.Version).Do(ctx).Into(&served); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		if !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == resource.Resource }) {
			missing = append(missing, resource.GroupResource().String()+"/"+resource.Version)
		}
	}
	return missing, nil
}
