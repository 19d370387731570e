package parity

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// difference is a deliberate one: docs/payloads.md or docs/conditions.md
// describes it. erase removes it from our outcome, and nothing else.
type difference struct {
	name  string
	erase func(upstream outcome, ours *outcome)
}

var differences = []difference{
	{"a Machine's config has a DataPublished condition", func(_ outcome, ours *outcome) {
		ours.Status.Conditions = slices.DeleteFunc(ours.Status.Conditions, func(c metav1.Condition) bool {
			return c.Type == "DataPublished" && c.Status == metav1.ConditionTrue
		})
	}},
	{"the placeholder file has other words", func(upstream outcome, ours *outcome) {
		ignoreContent("/run/cluster-api/placeholder", upstream, ours)
	}},
}

// ignoreContent still compares the file's owner and mode.
func ignoreContent(path string, upstream outcome, ours *outcome) {
	if theirs, mine := upstream.Node.Files[path], ours.Node.Files[path]; len(theirs) == 1 && len(mine) == 1 {
		mine[0].Content = theirs[0].Content
	}
}
