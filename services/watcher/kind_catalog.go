package watcher

import (
	"context"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

// kindCatalog is the result of one discovery of all API groups.
type kindCatalog struct {
	resources map[schema.GroupKind]catalogEntry
	// groupErrors has the groups whose discovery failed, and err is set if all did.
	groupErrors map[string]error
	err         error

	fetchedAt time.Time
	// expired is done once the catalog must be fetched again.
	expired context.Context
	expire  context.CancelFunc
}

type catalogEntry struct {
	resource   schema.GroupVersionResource
	namespaced bool
}

// newKindCatalog takes the results of ServerGroupsAndResources. Each kind gets the most preferred version that serves it.
func newKindCatalog(groups []*metav1.APIGroup, lists []*metav1.APIResourceList, err error) *kindCatalog {
	catalog := &kindCatalog{resources: map[schema.GroupKind]catalogEntry{}, groupErrors: map[string]error{}}
	failures, isPartial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if !isPartial {
		catalog.err = err
	}
	for version, failure := range failures {
		catalog.groupErrors[version.Group] = failure
	}
	resourcesByVersion := make(map[string][]metav1.APIResource, len(lists))
	for _, list := range lists {
		resourcesByVersion[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		// Versions is in order of preference.
		for _, version := range group.Versions {
			for _, resource := range resourcesByVersion[version.GroupVersion] {
				kind := schema.GroupKind{Group: group.Name, Kind: resource.Kind}
				if _, exists := catalog.resources[kind]; !exists && !strings.Contains(resource.Name, "/") {
					catalog.resources[kind] = catalogEntry{kind.WithVersion(version.Version).GroupVersion().WithResource(resource.Name), resource.Namespaced}
				}
			}
		}
	}
	return catalog
}

func (c *kindCatalog) findResource(kind schema.GroupKind) (schema.GroupVersionResource, error) {
	var err error
	switch entry, exists := c.resources[kind]; {
	case exists && entry.namespaced:
		return entry.resource, nil
	case exists:
		err = fmt.Errorf("kind %s must be namespaced", kind)
	case c.err != nil:
		err = kube.Failed(c.err, "look up kind %s", kind)
	case c.groupErrors[kind.Group] != nil:
		err = kube.Failed(c.groupErrors[kind.Group], "look up kind %s", kind)
	default:
		err = fmt.Errorf("the API server has no kind %s: install its CustomResourceDefinition", kind)
	}
	return schema.GroupVersionResource{}, err
}
