package history

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

// diffSnapshots lists the inputs that differ. For the spec, annotations, Secrets and ConfigMaps it
// reports only the names, never the values.
func diffSnapshots(a, b *snapshot.Snapshot) []Change {
	var changes []Change
	if a.Config.Spec != b.Config.Spec {
		changes = diffSpecs(field.NewPath("spec"), decodeSpec(a.Config.Spec), decodeSpec(b.Config.Spec))
	}
	for _, name := range getKeys(a.Config.Annotations, b.Config.Annotations) {
		if a.Config.Annotations[name] != b.Config.Annotations[name] {
			changes = append(changes, Change{Field: annotation.Path(name).String()})
		}
	}
	// A snapshot holds only the inputs that its reconcile needed, so a field that either snapshot lacks is
	// not a change.
	from, to := getPublicFields(a), getPublicFields(b)
	for _, name := range slices.Sorted(maps.Keys(to)) {
		if before, known := from[name]; known && before != to[name] {
			changes = append(changes, Change{Field: name, From: before, To: to[name]})
		}
	}
	return changes
}

func getPublicFields(s *snapshot.Snapshot) map[string]string {
	fields := map[string]string{"config": s.Config.Name, "paused": strconv.FormatBool(s.Config.Paused), "owner": ""}
	if o := s.Owner; o != nil {
		fields["owner"], fields[o.Kind+" version"], fields[o.Kind+" configRef"] = o.String(), o.Version, o.ConfigRef.Name
	}
	if c := s.Cluster; c != nil {
		maps.Copy(fields, map[string]string{
			"Cluster paused":                     strconv.FormatBool(c.Paused),
			"Cluster infrastructure provisioned": strconv.FormatBool(c.InfrastructureProvisioned),
			"Cluster control plane initialized":  strconv.FormatBool(c.ControlPlaneInitialized),
			"Cluster endpoint":                   c.Endpoint,
			"Cluster service domain":             c.ServiceDomain,
			"Cluster service subnet":             c.ServiceSubnet,
			"Cluster pod subnet":                 c.PodSubnet,
		})
		if c.ControlPlaneVersion != "" {
			fields["control plane version"] = c.ControlPlaneVersion
		}
	}
	for _, source := range s.Sources {
		fields[source.String()] = formatVersion(source.Version)
	}
	if k := s.Kubeconfig; k.SecretName != "" {
		fields["Secret "+k.SecretName] = formatVersion(k.Version)
	}
	return fields
}

func formatVersion(version snapshot.Version) string {
	if !version.Exists() {
		return "absent"
	}
	return "version " + version.ResourceVersion
}

// decodeSpec returns nil for a snapshot that omitted its spec because of its size.
func decodeSpec(spec snapshot.Spec) (tree any) {
	_ = json.Unmarshal([]byte(spec), &tree)
	return tree
}

// diffSpecs returns the path of each value that differs, or that only one side has.
func diffSpecs(path *field.Path, a, b any) []Change {
	var changes []Change
	fieldsA, _ := a.(map[string]any)
	fieldsB, _ := b.(map[string]any)
	itemsA, _ := a.([]any)
	itemsB, _ := b.([]any)
	for _, name := range getKeys(fieldsA, fieldsB) {
		changes = append(changes, diffSpecs(path.Child(name), fieldsA[name], fieldsB[name])...)
	}
	for i := range max(len(itemsA), len(itemsB)) {
		if i < min(len(itemsA), len(itemsB)) {
			changes = append(changes, diffSpecs(path.Index(i), itemsA[i], itemsB[i])...)
		} else {
			changes = append(changes, Change{Field: path.Index(i).String()})
		}
	}
	if len(changes) == 0 && !reflect.DeepEqual(a, b) {
		return []Change{{Field: path.String()}}
	}
	return changes
}

func getKeys[V any](a, b map[string]V) []string {
	return sets.List(sets.KeySet(a).Union(sets.KeySet(b)))
}
