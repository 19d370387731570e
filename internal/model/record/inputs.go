package record

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Inputs holds the versions of the objects that the data was rendered from.
type Inputs struct {
	// Config scopes the versions: under another UID they are another API
	// server's, from before a move or a restore.
	Config types.UID `json:"config"`
	// Versions maps "Kind/name" to a resourceVersion.
	Versions map[string]string `json:"versions"`
}

// Predates reports whether any input is older than the one that the published
// data was made from, as happens when a new leader's cache lags.
func (in Inputs) Predates(published Inputs) bool {
	if in.Config != published.Config {
		return false
	}
	for object, version := range in.Versions {
		if IsOlder(version, published.Versions[object]) {
			return true
		}
	}
	return false
}

// IsOlder reports whether resourceVersion a is known to come before b.
func IsOlder(a, b string) bool {
	comparison, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && comparison < 0
}
