package migration

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

// LeaseKind is the kind of the leader election locks of both providers.
var LeaseKind = coordinationv1.SchemeGroupVersion.WithKind("Lease")

// ListHeldLeases returns the Leases of all namespaces that are held now.
func ListHeldLeases(ctx context.Context, c client.Reader) ([]Ref, error) {
	objects, err := List(ctx, c, LeaseKind, Scope{})
	var held []Ref
	for _, object := range objects {
		var lease coordinationv1.Lease
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &lease); err != nil {
			return nil, err
		}
		if kube.IsHeld(&lease) {
			held = append(held, RefTo(LeaseKind.Kind, &lease))
		}
	}
	return held, err
}
