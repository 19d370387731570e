package snapshot_test

import (
	"testing"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
)

func TestTheIdempotencyKeyChangesWithEachInputAndNothingElse(t *testing.T) {
	keyAfter := func(edit func(*snapshot.Snapshot)) string {
		s := &snapshot.Snapshot{Owner: &owner.Owner{Pool: true}, Cluster: &snapshot.Cluster{}, Sources: make([]snapshot.Source, 1)}
		edit(s)
		return s.IdempotencyKey("abcdef")
	}
	for name, test := range map[string]struct {
		edit    func(*snapshot.Snapshot)
		changes bool
	}{
		"the spec":                    {func(s *snapshot.Snapshot) { s.Config.Spec = "{}" }, true},
		"an annotation":               {func(s *snapshot.Snapshot) { s.Config.Annotations = map[string]string{annotation.Jinja: "false"} }, true},
		"the Kubernetes version":      {func(s *snapshot.Snapshot) { s.Owner.Version = "v1" }, true},
		"the endpoint":                {func(s *snapshot.Snapshot) { s.Cluster.Endpoint = "a:1" }, true},
		"the control plane's version": {func(s *snapshot.Snapshot) { s.Cluster.ControlPlaneVersion = "v1" }, true},
		"a source's version":          {func(s *snapshot.Snapshot) { s.Sources[0].Version.ResourceVersion = "2" }, true},
		"a source's name":             {func(s *snapshot.Snapshot) { s.Sources[0].Name = "other" }, true},
		"a request to rotate":         {func(s *snapshot.Snapshot) { s.Config.Annotations = map[string]string{annotation.Rotate: "now"} }, false},
		"the config's own version":    {func(s *snapshot.Snapshot) { s.Config.Version.ResourceVersion = "2" }, false},
		"the pool's nodes":            {func(s *snapshot.Snapshot) { s.Owner.HasPendingReplicas = true }, false},
	} {
		if changed := keyAfter(test.edit) != keyAfter(func(*snapshot.Snapshot) {}); changed != test.changes {
			t.Errorf("%s: changed = %t", name, changed)
		}
	}
}

// Data Secrets store the key, so a changed value would update every pool's Secret after an upgrade.
// The expected values were computed by the code of commit 0f65daf.
func TestTheIdempotencyKeyIsStableAcrossReleases(t *testing.T) {
	full := &snapshot.Snapshot{
		Config: snapshot.Config{Spec: `{"verbosity":1}`, Annotations: map[string]string{annotation.Jinja: "false", annotation.Rotate: "request"}},
		Owner:  &owner.Owner{Pool: true, Version: "v1.34.0"},
		Cluster: &snapshot.Cluster{
			Name: "cluster", Endpoint: "cluster.test:6443", ServiceDomain: "cluster.local",
			ServiceSubnet: "10.96.0.0/12", PodSubnet: "10.244.0.0/16", ControlPlaneVersion: "v1.35.0",
		},
		ControlPlaneUnreadable: conditions.Cause{Reason: conditions.KindUnreadable, Message: "message"},
		Sources: []snapshot.Source{
			{Kind: payload.Secret, Name: "cluster-ca", Version: snapshot.Version{UID: "uid", ResourceVersion: "7"}},
			{Kind: payload.ConfigMap, Name: "absent"},
		},
	}
	if actual, expected := full.IdempotencyKey("abcdef"), "6aefcccf77008b688ded42d0be1d2d7a"; actual != expected {
		t.Errorf("with every input set, the key is %s, expected %s", actual, expected)
	}
	empty := &snapshot.Snapshot{Owner: &owner.Owner{}, Cluster: &snapshot.Cluster{}}
	if actual, expected := empty.IdempotencyKey(""), "92dc7dc1868a85f8c481fd2e745fd8b2"; actual != expected {
		t.Errorf("with no input set, the key is %s, expected %s", actual, expected)
	}
}
