// Package remote is the client with which the CLI commands query a watcher for history: through the
// API server's service proxy, or through the socket of a local `bootstream run`.
//
// The proxy drops the caller's identity, and a client certificate cannot be forwarded. A reader
// therefore authenticates with a token of a ServiceAccount that has no permissions: RBAC controls who
// can request the token, and it grants no other access.
package remote

import (
	"path/filepath"

	"github.com/adrg/xdg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bootstream/bootstream/internal/model/record"
)

const (
	// Name is the name of the Service and of the ServiceAccounts, and the audience of their tokens. The
	// ServiceAccount in a namespace grants access to that namespace's history, and the one in the system
	// namespace grants access to all history.
	Name = "bootstream-history"
	// TokenHeader carries the token, since the proxy removes Authorization.
	TokenHeader = "Bootstream-Token"
	// NoHistory is the Status reason that distinguishes an empty log from the API server's own NotFound.
	NoHistory metav1.StatusReason = "NoHistory"
)

// The URL paths, which respond with history.Timelines and history.Replay.
const (
	HistoryPath = "/v1/history"
	ReplayPath  = "/v1/replay"
)

// The parameters of a query. No namespace means all.
const (
	NamespaceParameter = "namespace"
	NameParameter      = "name"
	AtParameter        = "at"
	DiffParameter      = "diff"
)

// StateHome returns the parent of the default state directories.
func StateHome() string { return filepath.Join(xdg.StateHome, "bootstream") }

// SocketName returns the socket's file name, within the state directory, for a `bootstream run` that
// serves the cluster at host. The name is short because a socket path is limited to about 100 bytes.
func SocketName(host string) string { return record.Digest([]byte(host))[:8] + ".sock" }
