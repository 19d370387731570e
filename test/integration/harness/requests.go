package harness

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Request is one request for a resource.
type Request struct {
	// Verb is get, list, watch, create, update, patch or delete.
	Verb string
	// Resource is such as "secrets" or "kubeadmconfigs/status".
	Resource  string
	Namespace string
	// Name is empty for a create, which names its object in the body.
	Name string
}

// String returns the verb and the resource, such as "create secrets".
func (r Request) String() string { return r.Verb + " " + r.Resource }

// IsWrite reports whether the request asks for a change.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// Requests are in the order in which they arrived.
type Requests []Request

// Writes returns the requests that ask for a change.
func (rs Requests) Writes() Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !r.IsWrite() })
}

// Counts returns how often each [Request.String] occurs.
func (rs Requests) Counts() map[string]int {
	counts := map[string]int{}
	for _, r := range rs {
		counts[r.String()]++
	}
	return counts
}

// Requests returns the user's requests since the last call, failed ones
// included and discovery aside. The server logs a request before it serves it,
// so one whose effect can be seen is never missing.
func (u *User) Requests(t T) Requests {
	t.Helper()
	if u.server.audit == nil {
		t.Fatalf("requests are not counted with EnvOptions.NoAudit")
	}
	requests, err := u.server.audit.takeRequests(u.Name)
	Must(t, err)
	return requests
}

const (
	auditedGroup = "audited"
	auditPolicy  = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
- level: Metadata
  userGroups: [` + auditedGroup + `, "system:serviceaccounts"]
`
)

// auditLog follows an API server's audit log and sorts it by user.
type auditLog struct {
	path string

	mu     sync.Mutex
	offset int64
	unread map[string]Requests
}

func newAuditLog(t T, dir string, server *envtest.APIServer) *auditLog {
	t.Helper()
	log := &auditLog{path: filepath.Join(dir, "audit.log"), unread: map[string]Requests{}}
	policy := filepath.Join(dir, "audit-policy.yaml")
	Must(t, os.WriteFile(policy, []byte(auditPolicy), 0o600))
	server.Configure().
		Set("audit-policy-file", policy).
		Set("audit-log-path", log.path).
		Set("audit-log-mode", "blocking").
		Set("audit-log-maxsize", "100000") // Megabytes: never rotate.
	return log
}

func (l *auditLog) takeRequests(user string) (Requests, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.readNewEntries()
	requests := l.unread[user]
	delete(l.unread, user)
	return requests, err
}

func (l *auditLog) readNewEntries() error {
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // A line that is still being written is read next time.
		}
		var event auditv1.Event
		if err := errors.Join(err, json.Unmarshal(line, &event)); err != nil {
			return err
		}
		l.offset += int64(len(line))
		if ref := event.ObjectRef; ref != nil {
			l.unread[event.User.Username] = append(l.unread[event.User.Username], Request{
				Verb: event.Verb, Resource: path.Join(ref.Resource, ref.Subresource), Namespace: ref.Namespace, Name: ref.Name,
			})
		}
	}
}
