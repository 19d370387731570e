package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const validatePath = "/validate-bootstrap-cluster-x-k8s-io-v1beta2-kubeadmconfig"

// webhook asks each provider's validating webhook directly, so that the API server's own work does not hide it.
func (b *bench) webhook() []line {
	large := typical().Spec
	for i := range 90 {
		large.Files = append(large.Files, bootstrapv1.File{Path: fmt.Sprint("/etc/file-", i), Content: strings.Repeat("A line of a script.\n", 500)})
	}
	run := func(c implementation) (small, big float64) {
		small, big = missing, missing
		b.try(c, timed, func(t *trial) {
			port := harness.FreePort(t)
			t.start(fmt.Sprint("--webhook-port=", port), "--webhook-cert-dir="+t.Management.Environment.WebhookInstallOptions.LocalServingCertDir)
			t.settle()
			small, big = t.timeAdmission(port, typical().Spec), t.timeAdmission(port, large)
		})
		return small, big
	}
	theirSmall, theirLarge := run(upstream)
	ourSmall, ourLarge := run(bootstream)
	return []line{
		row("Admitting a typical config, median", " ms").upstream(theirSmall).ours(ourSmall).note("× upstream's time", ourSmall/theirSmall),
		row("Admitting a config of 900 KB, median", " ms").upstream(theirLarge).ours(ourLarge).note("× upstream's time", ourLarge/theirLarge),
	}
}

func (t *trial) timeAdmission(port int, spec bootstrapv1.KubeadmConfigSpec) float64 {
	options := t.Management.Environment.WebhookInstallOptions
	client, err := rest.HTTPClientFor(&rest.Config{CAData: options.LocalServingCAData})
	harness.Must(t, err)
	config := &bootstrapv1.KubeadmConfig{Name: "config", Spec: spec}
	config.SetGroupVersionKind(configKind)
	body, err := json.Marshal(admissionv1.AdmissionReview{
		APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview",
		Request: &admissionv1.AdmissionRequest{UID: "1", Operation: admissionv1.Create, Object: runtime.RawExtension{Object: config}},
	})
	harness.Must(t, err)
	url := "https://" + net.JoinHostPort(options.LocalServingHost, strconv.Itoa(port)) + validatePath

	samples := make([]float64, 51)
	for i := range samples {
		request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, bytes.NewReader(body))
		harness.Must(t, err)
		request.Header.Set("Content-Type", "application/json")
		start := time.Now()
		response, err := client.Do(request)
		harness.Must(t, err)
		var review admissionv1.AdmissionReview
		harness.Must(t, errors.Join(json.NewDecoder(response.Body).Decode(&review), response.Body.Close()))
		samples[i] = milliseconds(time.Since(start))
		if !review.Response.Allowed {
			t.Fatalf("%s refused the config: %v", t.implementation, review.Response.Result)
		}
	}
	return median(samples)
}
