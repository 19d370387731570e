package watcher

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/history/remote"
	"github.com/bootstream/bootstream/pkg/events"
)

// fakeLog has one milestone of config node, logged at this time, in each of the namespaces tenant and recreated.
type fakeLog time.Time

func (l fakeLog) ReadLog(_ context.Context, ref events.Ref) ([]events.Logged, error) {
	if ref.Name != "node" {
		return nil, nil
	}
	note := &events.Note{Milestone: events.NodeJoined, Reconcile: events.Reconcile{Ref: ref, ObservedAt: time.Time(l)}}
	return []events.Logged{{Sequence: 1, Stored: time.Time(l), Note: note}}, nil
}

func (l fakeLog) VisitLastReconciles(_ context.Context, namespace string, visit func(*events.Reconcile)) error {
	for _, candidate := range []string{"tenant", "recreated"} {
		if namespace == "" || namespace == candidate {
			visit(&events.Reconcile{Ref: events.Ref{Kind: events.KindConfig, Namespace: candidate, Name: "node"}, ObservedAt: time.Time(l)})
		}
	}
	return nil
}

func (l fakeLog) GetLogStart(context.Context) (time.Time, error) { return time.Time(l), nil }

func TestHistoryHandlerAuthorizesAndValidatesRequests(t *testing.T) {
	const (
		tenantUser  = "system:serviceaccount:tenant:" + remote.Name
		systemUser  = "system:serviceaccount:system:" + remote.Name
		tenantQuery = remote.HistoryPath + "?namespace=tenant&name=node"
	)
	for name, test := range map[string]struct {
		user, audience, target string
		expectedCode           int
		expectedNamespaces     []string
	}{
		"own namespace":          {tenantUser, remote.Name, tenantQuery, http.StatusOK, []string{"tenant"}},
		"system account":         {systemUser, remote.Name, remote.HistoryPath + "?name=node", http.StatusOK, []string{"recreated", "tenant"}},
		"no token":               {"", remote.Name, tenantQuery, http.StatusUnauthorized, nil},
		"other audience":         {tenantUser, "other", tenantQuery, http.StatusUnauthorized, nil},
		"other account":          {"system:serviceaccount:tenant:default", remote.Name, tenantQuery, http.StatusUnauthorized, nil},
		"other namespace":        {tenantUser, remote.Name, remote.HistoryPath + "?namespace=recreated&name=node", http.StatusUnauthorized, nil},
		"all namespaces":         {tenantUser, remote.Name, remote.HistoryPath + "?name=node", http.StatusUnauthorized, nil},
		"wildcard name":          {tenantUser, remote.Name, remote.HistoryPath + "?namespace=tenant&name=*", http.StatusBadRequest, nil},
		"wildcard namespace":     {systemUser, remote.Name, remote.HistoryPath + "?namespace=*&name=node", http.StatusBadRequest, nil},
		"unknown name":           {tenantUser, remote.Name, remote.HistoryPath + "?namespace=tenant&name=other", http.StatusNotFound, nil},
		"ambiguous replay":       {systemUser, remote.Name, remote.ReplayPath + "?name=node", http.StatusBadRequest, nil},
		"replay without data":    {tenantUser, remote.Name, remote.ReplayPath + "?namespace=tenant&name=node", http.StatusBadRequest, nil},
		"unreadable namespace":   {"system:serviceaccount:absent:" + remote.Name, remote.Name, remote.HistoryPath + "?namespace=absent&name=node", http.StatusServiceUnavailable, nil},
		"log predates namespace": {"system:serviceaccount:recreated:" + remote.Name, remote.Name, remote.HistoryPath + "?namespace=recreated&name=node", http.StatusNotFound, nil},
	} {
		t.Run(name, func(t *testing.T) {
			runWatcherTest(t, func(t *testing.T, e *watcherEnv) {
				e.startWatcher()
				loggedAt := time.Now().Add(-time.Hour)
				for namespace, offset := range map[string]time.Duration{"tenant": -time.Hour, "recreated": time.Hour} {
					e.api.setResponse("/api/v1/namespaces/"+namespace, fmt.Sprintf(`{"metadata":{"creationTimestamp":%q}}`, loggedAt.Add(offset).Format(time.RFC3339)))
				}
				e.api.setResponse("/apis/authentication.k8s.io/v1/tokenreviews",
					fmt.Sprintf(`{"status":{"authenticated":true,"audiences":[%q],"user":{"username":%q}}}`, test.audience, test.user))
				request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, test.target, nil)
				request.Header.Set(remote.TokenHeader, test.user)
				recorder := httptest.NewRecorder()
				server := e.watcher.History(fakeLog(loggedAt))
				server.newHandler(server.reviewToken).ServeHTTP(recorder, request)

				assertEqual(t, "the status code", recorder.Code, test.expectedCode)
				var timelines history.Timelines
				if err := json.Unmarshal(recorder.Body.Bytes(), &timelines); err != nil {
					t.Fatal(err)
				}
				var namespaces []string
				for _, timeline := range timelines.Items {
					namespaces = append(namespaces, timeline.Namespace)
				}
				assertEqual(t, "the list of namespaces", namespaces, test.expectedNamespaces)
			})
		})
	}
}
