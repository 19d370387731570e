package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// identity is what makes two manifests one object in a cluster. It has no API
// version, since all versions of a group serve the same objects.
type identity struct {
	group, kind, namespace, name string
}

// getIdentity assumes kubectl's default namespace for an object that names none.
func getIdentity(object *Object) identity {
	return identity{object.Group, object.Kind, cmp.Or(object.Namespace, metav1.NamespaceDefault), object.Name}
}

// removeDuplicates keeps the first of several identical definitions of an object.
// For definitions that differ it keeps none and returns an error for each that
// differs from the first, so the objects returned do not depend on the input's order.
func removeDuplicates(objects []*Object) (unique []*Object, conflicts []FileError) {
	firstByIdentity := make(map[identity]*Object, len(objects))
	digests := map[*Object][sha256.Size]byte{}
	excluded := map[*Object]bool{}
	for _, object := range objects {
		// An object without a name, such as one with generateName, is always distinct.
		if object.Name == "" {
			continue
		}
		first, isDuplicate := firstByIdentity[getIdentity(object)]
		if !isDuplicate {
			firstByIdentity[getIdentity(object)] = object
			continue
		}
		if _, isCached := digests[first]; !isCached {
			digests[first] = computeDigest(first)
		}
		excluded[object] = true
		if computeDigest(object) != digests[first] {
			excluded[first] = true
			conflicts = append(conflicts, FileError{File: object.File, Err: fmt.Errorf(
				"%s has different definitions at %s and %s: remove one, or pass the files in separate runs",
				object, first.FormatPosition(), object.FormatPosition())})
		}
	}
	return slices.DeleteFunc(objects, func(object *Object) bool { return excluded[object] }), conflicts
}

// computeDigest is the same for equal values, whether they were read from YAML or JSON.
func computeDigest(object *Object) (digest [sha256.Size]byte) {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(object.Fields); err != nil {
		// JSON cannot encode YAML's .inf and .nan.
		fmt.Fprintf(hash, "%#v", object.Fields)
	}
	hash.Sum(digest[:0])
	return digest
}
