package snapshot_test

import (
	"strings"
	"testing"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/snapshot"
)

func TestAFieldFromANewerCRDIsNamedAndItsValueIsNot(t *testing.T) {
	spec, problem := snapshot.Spec(`{"files":[{"path":"/a","mode":"private"}],"swap":true}`).Parse()
	if problem.Reason != conditions.UnknownField || !strings.Contains(problem.Message, "spec.files[0].mode, spec.swap") || strings.Contains(problem.Message, "private") {
		t.Errorf("the problem is %+v", problem)
	}
	if len(spec.Files) != 1 {
		t.Errorf("the known fields were not decoded: %+v", spec)
	}
}
