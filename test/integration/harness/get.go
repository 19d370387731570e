package harness

import (
	"fmt"
	"io"
	"net/http"
	"time"
)

// Fetch returns the body of a page that one of the test's servers answers with 200.
func Fetch(url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	// No proxy and no kept connection, which would count as one of the server's goroutines.
	response, err := (&http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %.300s", url, response.Status, body)
	}
	return string(body), err
}
