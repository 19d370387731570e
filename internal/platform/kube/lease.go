package kube

import (
	"context"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

const (
	// UpstreamLease is held by the leader of Cluster API's own kubeadm bootstrap provider.
	UpstreamLease = "kubeadm-bootstrap-manager-leader-election-capi"
	// DefaultUpstreamNamespace is where clusterctl installs that provider.
	DefaultUpstreamNamespace = "capi-kubeadm-bootstrap-system"
	// WatcherLease is held by the leading watcher. One with a scope adds a suffix.
	WatcherLease = "bootstream-watcher"
)

// GetLeaseExpiry returns the time at which the Lease expires unless it is renewed, or zero if it has no holder.
func GetLeaseExpiry(lease *coordinationv1.Lease) time.Time {
	if ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second)
}

// IsHeld reports whether the Lease has a holder and has not expired.
func IsHeld(lease *coordinationv1.Lease) bool { return time.Until(GetLeaseExpiry(lease)) > 0 }

// ResolveUpstreamNamespaces returns the namespaces in which bootstream yields to UpstreamLease. In
// other namespaces any tenant could create that Lease, and stop reconciliation for all tenants.
func ResolveUpstreamNamespaces(systemNamespace string, additional []string) []string {
	return sets.List(sets.New(additional...).Insert(DefaultUpstreamNamespace, systemNamespace).Delete(metav1.NamespaceAll))
}

// ValidateUpstreamNamespaces checks the values of --upstream-namespace.
func ValidateUpstreamNamespaces(namespaces []string) error {
	for _, namespace := range namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--upstream-namespace: %q is not a valid namespace name", namespace)
		}
	}
	return nil
}

// LeaseClient reads and writes Leases outside --kube-api-qps, so that a
// backlog cannot delay a renewal past its deadline.
type LeaseClient struct {
	coordinationclient.LeasesGetter
	reviews authorizationclient.SelfSubjectAccessReviewInterface
}

// NewLeaseClient returns a LeaseClient. A zero timeout disables the timeout, which watches require.
func NewLeaseClient(config *rest.Config, timeout time.Duration) (*LeaseClient, error) {
	config = rest.CopyConfig(config)
	config.Timeout = timeout
	RateLimit{}.ApplyTo(config)
	leases, err := coordinationclient.NewForConfig(VerifyResponses(config))
	if err != nil {
		return nil, err
	}
	authorization, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &LeaseClient{LeasesGetter: leases, reviews: authorization.SelfSubjectAccessReviews()}, nil
}

// FindHeldUpstreamLease returns the namespace's UpstreamLease if it is held, else nil.
func (c *LeaseClient) FindHeldUpstreamLease(ctx context.Context, namespace string) (held *coordinationv1.Lease, _ error) {
	options := metav1.ListOptions{}
	Named(UpstreamLease)(&options)
	list, err := c.Leases(namespace).List(ctx, options)
	if err != nil {
		return nil, err
	}
	if len(list.Items) > 0 && IsHeld(&list.Items[0]) {
		held = &list.Items[0]
	}
	return held, nil
}

// IsUpstreamLeaseDenied reports whether the authorizer confirms that the client
// may not list UpstreamLease in the namespace, as under upstream's own RBAC.
// A 403 alone does not show that: a proxy or a starting API server sends them too.
func (c *LeaseClient) IsUpstreamLeaseDenied(ctx context.Context, namespace string) bool {
	review, err := c.reviews.Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "list", Group: coordinationv1.GroupName, Resource: "leases", Namespace: namespace, Name: UpstreamLease,
		},
	}}, metav1.CreateOptions{})
	// The API server echoes the spec; a proxy's response has none.
	return err == nil && review.Spec.ResourceAttributes != nil && !review.Status.Allowed
}
