package kube

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// The keys of a data Secret, by Cluster API's contract.
const (
	DataKey   = "value"
	FormatKey = "format"
)

// RateLimit is a client-side limit on requests. The zero value is unlimited: the services bound the
// work in flight instead, and honour the server's 429 responses.
type RateLimit struct {
	QPS   float32
	Burst int
}

// ApplyTo makes all clients of the config share one limit.
func (l RateLimit) ApplyTo(config *rest.Config) {
	config.QPS = -1
	config.RateLimiter = nil
	if l.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(l.QPS, max(l.Burst, 1))
	}
}

// Core returns a client for the core group that uses protobuf, which costs the client and the server
// far less CPU than JSON. It has VerifyResponses applied.
func Core(config *rest.Config) (*corev1client.CoreV1Client, error) {
	return newCoreClient(VerifyResponses(config))
}

func newCoreClient(config *rest.Config) (*corev1client.CoreV1Client, error) {
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeProtobuf
	return corev1client.NewForConfig(config)
}

// GetContent returns a ConfigMap's text and binary values together.
func GetContent(configMap *corev1.ConfigMap) map[string][]byte {
	data := make(map[string][]byte, len(configMap.Data)+len(configMap.BinaryData))
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	maps.Copy(data, configMap.BinaryData)
	return data
}

// Named restricts a list or a watch to one object name, which RBAC can authorize with resourceNames.
func Named(name string) func(*metav1.ListOptions) {
	return func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	}
}
