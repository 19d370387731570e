package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

func (r *Reader) get(resource schema.GroupVersionResource, namespace string) *rest.Request {
	return r.rest.Get().AbsPath("/apis", resource.Group, resource.Version).
		NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource).SetHeader("Accept", "application/json")
}

func decode(ctx context.Context, request *rest.Request, into any) error {
	body, err := request.Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(into)
}

// errUnexpectedColumns means that this release of Cluster API has different printer columns for Machines.
var errUnexpectedColumns = errors.New("the table lacks a column")

// listMachines lists Machines as a Table, as kubectl get does. Rows have no namespace, so the caller
// must give one.
func (r *Reader) listMachines(ctx context.Context, namespace string) (map[client.ObjectKey]*owner.Owner, error) {
	var table metav1.Table
	if err := decode(ctx, r.get(kube.Machines, namespace).Param("includeObject", string(metav1.IncludeNone)).
		SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1"), &table); err != nil {
		return nil, fmt.Errorf("listing Machines: %w", err)
	}
	columns := map[string]int{}
	for _, name := range []string{"Name", "Cluster", "Node Name", "Provider ID", "Phase"} {
		columns[name] = slices.IndexFunc(table.ColumnDefinitions, func(c metav1.TableColumnDefinition) bool { return c.Name == name })
		if columns[name] < 0 {
			return nil, errUnexpectedColumns
		}
	}
	machines := make(map[client.ObjectKey]*owner.Owner, len(table.Rows))
	for _, row := range table.Rows {
		cell := func(column string) string {
			text, _ := row.Cells[columns[column]].(string)
			return text
		}
		machines[client.ObjectKey{Namespace: namespace, Name: cell("Name")}] = &owner.Owner{
			Kind: owner.Machine.Kind, Name: cell("Name"), ClusterName: cell("Cluster"), ProviderID: cell("Provider ID"),
			Joined: cell("Node Name") != "", Deleting: cell("Phase") == string(clusterv1.MachinePhaseDeleting),
		}
	}
	return machines, nil
}
