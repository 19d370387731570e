package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/inventory"
)

const (
	// timeout bounds the query of the deployed watchers, or of the one local run that was named.
	timeout = time.Minute
	// localTimeout bounds the query of a local run that is one of several candidates.
	localTimeout = 15 * time.Second
)

// Client finds and queries the watcher that serves a management cluster. Use it for one command only:
// it caches tokens that expire after ten minutes, and is not safe for concurrent use.
type Client struct {
	Config *rest.Config
	// StateDir or SystemNamespace, if set, is the only location that is queried.
	StateDir, SystemNamespace string

	deployment *deployment
}

// History returns the timelines of a name in a namespace, or in all if that is empty.
func (c *Client) History(ctx context.Context, namespace string, name inventory.Name) (*history.Timelines, error) {
	return queryWatchers[history.Timelines](ctx, c, query{HistoryPath, map[string]string{NamespaceParameter: namespace, NameParameter: name.String()}})
}

// Replay returns history.Timeline.Replay for a name in a namespace.
func (c *Client) Replay(ctx context.Context, namespace string, name inventory.Name, at, diff string) (*history.Replay, error) {
	return queryWatchers[history.Replay](ctx, c, query{ReplayPath, map[string]string{
		NamespaceParameter: namespace, NameParameter: name.String(), AtParameter: at, DiffParameter: diff,
	}})
}

// IsNoHistory reports whether a watcher responded that its log has no events for the name.
func IsNoHistory(err error) bool { return apierrors.ReasonForError(err) == NoHistory }

type query struct {
	path       string
	parameters map[string]string
}

func (q query) send(ctx context.Context, request *rest.Request) ([]byte, error) {
	for name, value := range q.parameters {
		request.Param(name, value)
	}
	result := request.Suffix(q.path).Do(ctx)
	body, _ := result.Raw() // result.Error returns the same error, with the server's message.
	return body, result.Error()
}

// errWatcherNotFound means that the queried location has no watcher.
var errWatcherNotFound = errors.New("no watcher is there")

func queryWatchers[Answer any](ctx context.Context, c *Client, q query) (*Answer, error) {
	var noHistory, failures error
	for _, queryWatcher := range c.listWatchers() {
		switch body, err := queryWatcher(ctx, q); {
		case err == nil:
			response := new(Answer)
			return response, json.Unmarshal(body, response)
		case IsNoHistory(err):
			// This watcher's scope may exclude the config, so query the next one.
			noHistory = err
		case apierrors.IsBadRequest(err):
			return nil, err
		case !errors.Is(err, errWatcherNotFound):
			failures = errors.Join(failures, err)
		}
	}
	if failures != nil && noHistory != nil {
		// noHistory is not wrapped: the watcher that failed may have the history.
		return nil, fmt.Errorf("%s\n%w", noHistory.Error(), failures)
	} else if failures != nil {
		return nil, failures
	}
	if c.StateDir != "" {
		return nil, cmp.Or(noHistory, fmt.Errorf("no `bootstream run` for %s is running in %s", c.Config.Host, c.StateDir))
	}
	return nil, cmp.Or(noHistory, fmt.Errorf("found no bootstream for %s: no local `bootstream run` answers, and there is no Service %s. "+
		"Point to one with --state-dir or --system-namespace", c.Config.Host, Name))
}

type watcher func(context.Context, query) ([]byte, error)

// listWatchers returns the watchers to query, local ones first.
func (c *Client) listWatchers() []watcher {
	socket := SocketName(c.Config.Host)
	switch {
	case c.StateDir != "":
		return []watcher{newLocalWatcher(filepath.Join(c.StateDir, socket), timeout)}
	case c.SystemNamespace != "":
		return []watcher{c.queryDeployed}
	}
	var watchers []watcher
	sockets, _ := filepath.Glob(filepath.Join(StateHome(), "*", socket)) // A bad pattern matches nothing.
	for _, path := range sockets {
		watchers = append(watchers, newLocalWatcher(path, localTimeout))
	}
	return append(watchers, c.queryDeployed)
}

func newLocalWatcher(socket string, timeout time.Duration) watcher {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err != nil {
			// A killed `bootstream run` leaves a stale socket file.
			return nil, errWatcherNotFound
		}
		return conn, nil
	}
	return func(ctx context.Context, q query) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		transport := &http.Transport{DialContext: dial, DisableKeepAlives: true}
		core, err := corev1client.NewForConfigAndClient(&rest.Config{Host: "http://bootstream"}, &http.Client{Transport: transport})
		if err != nil {
			return nil, err
		}
		return q.send(ctx, core.RESTClient().Get().AbsPath("/"))
	}
}
