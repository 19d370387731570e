package deploy_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bootstream/bootstream/internal/history/remote"
	"github.com/bootstream/bootstream/test/integration/harness"
)

func testMetrics(t *testing.T, i *installation) {
	scrape := func(p *pod, account string) (string, error) {
		token := i.Management.ServiceAccount(t, systemNamespace, account).Config.BearerToken
		return get(t, "https://"+p.address("metrics")+"/metrics", http.Header{"Authorization": {"Bearer " + token}})
	}
	for name, p := range i.services {
		var metrics string
		harness.WaitUntil(t, "the metrics of the "+name, func() (err error) {
			metrics, err = scrape(p, "bootstream-metrics-reader")
			return err
		})
		if name == "watcher" {
			// KEDA scales on these, and the last two need permissions in NATS.
			harness.MustContain(t, metrics, `bootstream_queue_depth{queue="backlog"}`, `bootstream_queue_depth{queue="render"}`, `bootstream_queue_depth{queue="write"}`)
		}
		if _, err := scrape(p, "default"); err == nil {
			t.Errorf("the %s gave its metrics to an account without rights", name)
		}
	}
}

// testHistory asks the watcher itself, as the API server's proxy does not go to loopback.
func testHistory(t *testing.T, i *installation) {
	s := i.Sandbox(t)
	worker := s.Cluster(initialized).Worker()
	worker.WaitReady()

	user := i.Management.NewUser(t, "reader").Client(t)
	account := &corev1.ServiceAccount{Namespace: systemNamespace, Name: remote.Name}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{remote.Name}}}
	requestToken := func() error { return user.SubResource("token").Create(t.Context(), account, request) }
	if err := requestToken(); !apierrors.IsForbidden(err) {
		t.Errorf("asking for a token without the role gave %v, expected Forbidden", err)
	}
	kubectl(t, i.Management, "create", "clusterrolebinding", "reader", "--user=reader", "--clusterrole=bootstream-system-history-reader")
	harness.WaitUntil(t, "a token", requestToken)

	url := fmt.Sprintf("https://%s%s?namespace=%s&name=%s", i.services["watcher"].address("history"), remote.HistoryPath, s.Namespace, worker.Config.Name)
	var history string
	harness.WaitUntil(t, "the history", func() (err error) {
		history, err = get(t, url, http.Header{remote.TokenHeader: {request.Status.Token}})
		return err
	})
	harness.MustContain(t, history, `"type":"Observed"`, `"owner":"Machine `+worker.Owner().GetName())
}

// unverified is for the ports whose certificate a pod makes for itself.
var unverified = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}

func get(t *testing.T, url string, header http.Header) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	harness.Must(t, err)
	maps.Copy(request.Header, header)
	response, err := unverified.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
