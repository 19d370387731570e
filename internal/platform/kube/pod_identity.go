package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// GetPodUID returns the Pod's UID. It decodes only metadata, which the limits of
// NewWorkloadClient bound; they do not cover the deeper nesting of a whole Pod.
func GetPodUID(ctx context.Context, client rest.Interface, pod types.NamespacedName) (types.UID, error) {
	var contentType string
	result := client.Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SetHeader("Accept", runtime.ContentTypeProtobuf+";as=PartialObjectMetadata;g="+metav1.GroupName+";v=v1,"+runtime.ContentTypeJSON).
		Do(ctx).ContentType(&contentType)
	if err := result.Error(); err != nil {
		return "", err
	}
	body, _ := result.Raw() // Its error is that of result.Error.
	summary, err := summarizeBody(contentType, body, responseLimits{})
	return types.UID(summary.Metadata.UID), err
}
