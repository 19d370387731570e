package kube

import (
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Limits on a list of Nodes. Kubernetes supports 5,000 Nodes, and etcd stores objects of up to 1.5 MiB.
const (
	nodePageSize     = 250
	maxNodeCount     = 20_000
	maxNodePageCount = 200
	maxNodeBytes     = 2 << 20
	maxNodeListBytes = 1 << 30
	maxListMetaBytes = 8 << 10
)

// ListProviderIDs calls visit with each Node's spec.providerID. It decodes one
// Node at a time, so its memory does not depend on the size of the response.
func ListProviderIDs(ctx context.Context, client rest.Interface, visit func(providerID string)) error {
	list := newNodeListReader(visit)
	options := metav1.ListOptions{Limit: nodePageSize}
	for range maxNodePageCount {
		page, err := list.fetchPage(ctx, client, options)
		if err != nil || page.Continue == "" {
			return err
		}
		options.Continue = page.Continue
	}
	return &ResponseLimitError{Limit: maxNodePageCount, Unit: "pages"}
}

// GetNodeListRevision returns the resourceVersion of a consistent list of Nodes.
func GetNodeListRevision(ctx context.Context, client rest.Interface) (string, error) {
	// A server may ignore the limit.
	page, err := newNodeListReader(func(string) {}).fetchPage(ctx, client, metav1.ListOptions{Limit: 1})
	return page.ResourceVersion, err
}

// nodeListReader applies the limits across the pages of one list.
type nodeListReader struct {
	visit     func(providerID string)
	nodeCount int
	body      limitedReader
}

func newNodeListReader(visit func(providerID string)) *nodeListReader {
	return &nodeListReader{visit: visit, body: limitedReader{limit: maxNodeListBytes, unit: "KiB"}}
}

// nodePage is a NodeList without its items.
type nodePage struct {
	runtime.TypeMeta
	metav1.ListMeta
}

func (r *nodeListReader) fetchPage(ctx context.Context, client rest.Interface, options metav1.ListOptions) (metav1.ListMeta, error) {
	stream, err := client.Get().Resource("nodes").VersionedParams(&options, scheme.ParameterCodec).
		SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).Stream(withStreaming(ctx))
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer stream.Close()
	r.body.reader = stream
	page, err := r.decodePage()
	if err != nil {
		return metav1.ListMeta{}, err
	}
	if page.APIVersion != "v1" || page.Kind != "NodeList" || !isValidIdentifier(page.ResourceVersion) || len(page.Continue) > maxListMetaBytes {
		return metav1.ListMeta{}, errNotNodeList
	}
	return page.ListMeta, nil
}

var errNotNodeList = &UnrelatedResponseError{StatusCode: http.StatusOK}

func (r *nodeListReader) addNode(name, providerID string) error {
	if name == "" {
		return errNotNodeList
	}
	if r.nodeCount++; r.nodeCount > maxNodeCount {
		return &ResponseLimitError{Limit: maxNodeCount, Unit: "Nodes"}
	}
	r.visit(providerID)
	return nil
}
