package watcher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/history/remote"
	"github.com/bootstream/bootstream/internal/inventory"
)

// maxConcurrentReads bounds the logs that are in memory at once.
const maxConcurrentReads = 2

// History serves the event log to the CLI, as timelines with sensitive values masked. Every replica serves it,
// including standbys.
type History struct {
	watcher *Watcher
	log     history.Log
	reads   *semaphore.Weighted
}

// History returns the server of a log.
func (w *Watcher) History(log history.Log) *History {
	return &History{watcher: w, log: log, reads: semaphore.NewWeighted(maxConcurrentReads)}
}

// authorizer returns the part of the log that the request may read, or an error if it may not read the namespace.
type authorizer func(r *http.Request, namespace string) (history.Log, error)

func (h *History) newHandler(authorize authorizer) http.Handler {
	mux := http.NewServeMux()
	for path, handleQuery := range map[string]queryHandler{remote.HistoryPath: listTimelines, remote.ReplayPath: h.replayTimeline} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			result, err := h.serveQuery(r, authorize, handleQuery)
			// A failed write means that the client has disconnected.
			if err == nil {
				_ = json.NewEncoder(w).Encode(result)
				return
			}
			status := convertToStatus(err)
			w.WriteHeader(int(status.Code))
			_ = json.NewEncoder(w).Encode(status)
		})
	}
	return mux
}

// response is a *history.Timelines or a *history.Replay, to be encoded as JSON.
type response any

// queryHandler is given at least one timeline.
type queryHandler func([]history.Timeline, url.Values) (response, error)

func (h *History) serveQuery(r *http.Request, authorize authorizer, handleQuery queryHandler) (response, error) {
	ctx := r.Context()
	query := r.URL.Query()
	namespace := query.Get(remote.NamespaceParameter)
	log, err := authorize(r, namespace)
	if err != nil {
		return nil, err
	}
	// namespace and name become parts of a NATS subject, where * and > would match other objects' events.
	name, err := inventory.ParseName(query.Get(remote.NameParameter))
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%.100q is not the name of a namespace", namespace))
	}
	if _, err := h.watcher.keys.Current(); err != nil {
		return nil, err
	}

	if err := h.reads.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.reads.Release(1)
	timelines, err := history.Find(ctx, log, namespace, name)
	if err != nil {
		return nil, err
	}
	if len(timelines) == 0 {
		return nil, h.newNoHistoryError(ctx, namespace, name)
	}
	return handleQuery(timelines, query)
}

func listTimelines(timelines []history.Timeline, _ url.Values) (response, error) {
	return &history.Timelines{Items: timelines}, nil
}

func (h *History) replayTimeline(timelines []history.Timeline, query url.Values) (response, error) {
	if len(timelines) > 1 {
		return nil, apierrors.NewBadRequest("several namespaces have that name: choose one with -n")
	}
	key, err := h.watcher.keys.Current()
	if err != nil {
		return nil, err
	}
	timeline := &timelines[0]
	replay, err := timeline.Replay(query.Get(remote.AtParameter), query.Get(remote.DiffParameter), history.Mask{Key: key, Namespace: timeline.Namespace})
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return replay, nil
}

func (h *History) newNoHistoryError(ctx context.Context, namespace string, name inventory.Name) error {
	start, err := h.log.GetLogStart(ctx)
	if err != nil {
		return err
	}
	scope := "namespace " + namespace
	if namespace == "" {
		scope = "any namespace"
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: remote.NoHistory,
		Message: fmt.Sprintf("the event log, which reaches back to %s, holds nothing of %s in %s", start.UTC().Format(time.RFC3339), name, scope),
	}}
}

func convertToStatus(err error) metav1.Status {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewServiceUnavailable(err.Error())
	}
	status := failure.Status()
	status.APIVersion = "v1"
	status.Kind = "Status"
	return status
}

// reviewToken is the authorizer of the network listener. Package remote explains the protocol.
func (h *History) reviewToken(r *http.Request, namespace string) (history.Log, error) {
	token := r.Header.Get(remote.TokenHeader)
	if token == "" {
		return nil, apierrors.NewUnauthorized("history is served to `bootstream history` and `bootstream replay`, which prove the permission to read it")
	}
	review, err := h.watcher.client.AuthenticationV1().TokenReviews().Create(r.Context(), &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{remote.Name}},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, apierrors.NewServiceUnavailable("the watcher cannot review tokens: " + err.Error())
	}
	accountNamespace, account, err := serviceaccount.SplitUsername(review.Status.User.Username)
	isValid := err == nil && review.Status.Authenticated && slices.Contains(review.Status.Audiences, remote.Name) && account == remote.Name
	if !isValid || accountNamespace != namespace && accountNamespace != h.watcher.options.SystemNamespace {
		return nil, apierrors.NewUnauthorized(fmt.Sprintf("the token must belong to ServiceAccount %s in the requested namespace or in bootstream's", remote.Name))
	}
	if accountNamespace == h.watcher.options.SystemNamespace {
		return h.log, nil
	}
	// The creation time of anything in the namespace would hide the tenant's own earlier configs.
	current, err := h.watcher.client.CoreV1().Namespaces().Get(r.Context(), namespace, metav1.GetOptions{})
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the watcher cannot get the creation time of namespace %s: %v", namespace, err))
	}
	return history.RestrictToTenant(h.log, current.CreationTimestamp.Time), nil
}
