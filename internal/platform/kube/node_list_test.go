package kube_test

import (
	"fmt"
	"net/http"
	goruntime "runtime"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bootstream/bootstream/internal/platform/kube"
)

func measureAllocatedBytes(f func()) uint64 {
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	f()
	goruntime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestListProviderIDsReadsLargestSupportedCluster(t *testing.T) {
	const nodeCount = 5000
	images := make([]corev1.ContainerImage, 50)
	for index := range images {
		images[index].Names = []string{strings.Repeat("a", 400)}
	}
	for _, mediaType := range mediaTypes {
		client := newTestClient(t, func(w http.ResponseWriter, r *http.Request) {
			start, _ := strconv.Atoi(r.FormValue("continue"))
			limit, _ := strconv.Atoi(r.FormValue("limit"))
			page := &corev1.NodeList{ResourceVersion: "42"}
			for index := start; index < min(start+limit, nodeCount); index++ {
				page.Items = append(page.Items, corev1.Node{
					Name: "node", Spec: corev1.NodeSpec{ProviderID: fmt.Sprint("test:///", index)}, Status: corev1.NodeStatus{Images: images},
				})
			}
			if start+limit < nodeCount {
				page.Continue = strconv.Itoa(start + limit)
			}
			respondWith(200, mediaType, encodeObject(t, mediaType, page))(w, r)
		})
		visitCount := 0
		err := kube.ListProviderIDs(t.Context(), client.RESTClient(), func(providerID string) {
			if providerID == fmt.Sprint("test:///", visitCount) {
				visitCount++
			}
		})
		if err != nil || visitCount != nodeCount {
			t.Errorf("%s: got %d Nodes and %v", mediaType, visitCount, err)
		}
		if revision, err := kube.GetNodeListRevision(t.Context(), client.RESTClient()); err != nil || revision != "42" {
			t.Errorf("%s: got revision %q and %v", mediaType, revision, err)
		}
	}
}

func TestListProviderIDsRejectsInvalidLists(t *testing.T) {
	const unrelated = "not about the requested object"
	newList := func(count int, node corev1.Node) *corev1.NodeList {
		list := &corev1.NodeList{ResourceVersion: "1"}
		for range count {
			list.Items = append(list.Items, node)
		}
		return list
	}
	for name, c := range map[string]struct {
		object   runtime.Object
		body     string
		expected string
	}{
		"no Nodes":         {object: newList(0, corev1.Node{})},
		"empty items":      {object: newList(100, corev1.Node{}), expected: unrelated},
		"4 MiB of {}":      {body: `{"items":[` + strings.Repeat("{},", 4<<20/3) + "{}]}", expected: unrelated},
		"too many Nodes":   {object: newList(20_001, corev1.Node{Name: "n"}), expected: "20000 Nodes"},
		"huge Node":        {object: newList(1, corev1.Node{Name: strings.Repeat("n", 3<<20)}), expected: "for one Node"},
		"many taints":      {object: newList(1, corev1.Node{Name: "n", Spec: corev1.NodeSpec{Taints: make([]corev1.Taint, 50_000)}})},
		"endless continue": {object: &corev1.NodeList{ResourceVersion: "1", Continue: "again"}, expected: "200 pages"},
		"huge continue":    {object: &corev1.NodeList{ResourceVersion: "1", Continue: strings.Repeat("a", 1<<20)}, expected: unrelated},
		"other kind":       {object: &corev1.PodList{ResourceVersion: "1"}, expected: unrelated},
		"Status":           {object: &metav1.Status{Status: metav1.StatusSuccess}, expected: unrelated},
		"maintenance":      {body: `{"message":"maintenance"}`, expected: unrelated},
		"HTML":             {body: "<html>", expected: unrelated},
		"truncated":        {body: `{"kind":"NodeList","apiVersion":"v1","metadata":{"resourceVersion":"1"},"items":[`, expected: unrelated},
		"no body":          {expected: unrelated},
	} {
		for _, mediaType := range mediaTypes {
			body := []byte(c.body)
			if c.object != nil {
				body = encodeObject(t, mediaType, c.object)
			}
			client := newTestClient(t, respondWith(200, mediaType, body))
			var err error
			allocated := measureAllocatedBytes(func() { err = kube.ListProviderIDs(t.Context(), client.RESTClient(), func(string) {}) })
			if (err == nil) != (c.expected == "") || !strings.Contains(fmt.Sprint(err), c.expected) {
				t.Errorf("%s as %s: got %v, expected %q", name, mediaType, err, c.expected)
			}
			if allocated > 32<<20 {
				t.Errorf("%s as %s: allocated %d MiB", name, mediaType, allocated>>20)
			}
		}
	}
}
