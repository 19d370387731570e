package snapshot

import (
	"encoding/json"
	"maps"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/internal/payload"
)

// IdempotencyKey returns a digest of every input of the payload that is rendered with the token tokenID.
func (s *Snapshot) IdempotencyKey(tokenID string) string {
	annotations := maps.Clone(s.Config.Annotations)
	delete(annotations, annotation.Rotate)
	// Data Secrets store the key, so the JSON names and their order must not change.
	inputs, _ := json.Marshal(struct { // Strings always encode.
		Role        payload.Role      `json:"Role"`
		Spec        string            `json:"Spec"`
		Version     string            `json:"Version"`
		TokenID     string            `json:"TokenID"`
		Annotations map[string]string `json:"Annotations,omitempty"`
		Cluster     payload.Cluster   `json:"Cluster"`
		Unreadable  conditions.Cause  `json:"Unreadable"`
		Sources     []Source          `json:"Sources,omitempty"`
	}{
		s.Role(), record.Digest([]byte(s.Config.Spec)), s.Owner.Version, tokenID,
		annotations, s.Cluster.Cluster, s.ControlPlaneUnreadable, s.Sources,
	})
	return record.Digest(inputs)
}
