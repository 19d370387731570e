// Package status implements `bootstream status`, which shows the state and blocker of each config, the
// holder of the init lock and the state of each token. It reads only the Kubernetes API, so it works
// while bootstream is down.
package status

import (
	"slices"
	"time"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/payload"
)

// Status is the result of the command.
type Status struct {
	Clusters []Cluster `json:"clusters"`
	// Warnings name the objects that could not be read, and so are not shown.
	Warnings []string `json:"warnings,omitempty"`

	// isSelectedByName is set if the user selected a config by name.
	isSelectedByName bool
}

// Cluster holds the configs of one cluster. Its Name is empty for the configs that have no cluster yet.
type Cluster struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	InitLock  *InitLock `json:"initLock,omitempty"`
	Configs   []Config  `json:"configs"`
}

// InitLock identifies the Machine that may run kubeadm init.
type InitLock struct {
	Machine string    `json:"machine"`
	Since   time.Time `json:"since"`
}

// Config is the state of one KubeadmConfig.
type Config struct {
	Name  string       `json:"name"`
	Owner string       `json:"owner,omitempty"`
	Role  payload.Role `json:"role,omitempty"`

	State   conditions.State  `json:"state"`
	Since   time.Time         `json:"since,omitzero"`
	Reason  conditions.Reason `json:"reason,omitempty"`
	Message string            `json:"message,omitempty"`
	// Warning describes a problem that does not prevent a node from joining.
	Warning string `json:"warning,omitempty"`

	Token *Token `json:"token,omitempty"`
}

// Joined is the final state of a single node's config. The node of a Ready config has not joined yet.
const Joined conditions.State = "Joined"

// states are sorted by descending urgency.
var states = append(slices.Clone(conditions.States), Joined)

// Token holds the non-secret properties of the bootstrap token in a config's data.
type Token struct {
	ID string `json:"id"`
	// Expires is zero for a token that has ended, that was adopted and not read yet,
	// or that is InSpec and past the expiry that bootstream last recorded.
	Expires time.Time `json:"expires,omitzero"`
	// Ended is the reason why the token is no longer renewed.
	Ended string `json:"ended,omitempty"`
	// Paused is set while a pause stops the token's renewal.
	Paused bool `json:"paused,omitempty"`
	// InSpec is set where the kubeadm bootstrap provider may have extended the
	// token, as after a handback. Expires is then only a lower bound.
	InSpec bool `json:"inSpec,omitempty"`
	// A pool's token has either Rotates or Extends, unless it is Paused or InSpec.
	Rotates time.Time `json:"rotates,omitzero"`
	Extends time.Time `json:"extends,omitzero"`

	// isRequired is set if a node is known to still need the token to join.
	isRequired bool
}
