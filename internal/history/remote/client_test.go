package remote

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/adrg/xdg"
	"k8s.io/client-go/rest"

	"github.com/bootstream/bootstream/internal/inventory"
)

func TestAFailedLocalRunDoesNotHideTheOthers(t *testing.T) {
	for name, c := range map[string]struct {
		// statuses are the responses of the local runs, in the order in which they are queried.
		statuses                       []int
		expectSuccess, expectNoHistory bool
	}{
		"failure, then history":    {statuses: []int{http.StatusServiceUnavailable, http.StatusOK}, expectSuccess: true},
		"no history, then failure": {statuses: []int{http.StatusNotFound, http.StatusServiceUnavailable}},
		"no history in any":        {statuses: []int{http.StatusNotFound, http.StatusNotFound}, expectNoHistory: true},
	} {
		t.Run(name, func(t *testing.T) {
			apiServer := httptest.NewServer(http.NotFoundHandler())
			defer apiServer.Close()
			stateHome, err := os.MkdirTemp("", "state") //nolint:usetesting // t.TempDir is too long for a socket's path.
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = os.RemoveAll(stateHome); xdg.Reload() })
			t.Setenv("XDG_STATE_HOME", stateHome)
			xdg.Reload()
			for index, status := range c.statuses {
				serveStatus(t, filepath.Join(StateHome(), fmt.Sprint(index), SocketName(apiServer.URL)), status)
			}
			_, err = (&Client{Config: &rest.Config{Host: apiServer.URL}}).History(t.Context(), "team", inventory.Name{Name: "worker"})
			if (err == nil) != c.expectSuccess || IsNoHistory(err) != c.expectNoHistory {
				t.Errorf("History returned %v, with IsNoHistory %t", err, IsNoHistory(err))
			}
		})
	}
}

// serveStatus responds with status to every request on socket. 404 has the reason NoHistory.
func serveStatus(t *testing.T, socket string, status int) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		t.Fatal(err)
	}
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reason := ""
		if status == http.StatusNotFound {
			reason = string(NoHistory)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q}`, status, reason)
	})}}
	server.Start()
	t.Cleanup(server.Close)
}
