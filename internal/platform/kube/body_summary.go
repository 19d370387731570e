package kube

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"mime"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

var errInvalidBody = errors.New("the body is not a Kubernetes object in JSON or protobuf")

// bodySummary identifies the object, list or Status in a request or response body.
type bodySummary struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name            string `json:"name"`
		Namespace       string `json:"namespace"`
		UID             string `json:"uid"`
		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	// status is zero unless isStatus.
	status metav1.Status
}

func (s *bodySummary) isStatus() bool { return s.Kind == "Status" }

// summarizeBody returns a ResponseLimitError, before decoding anything, if body has too many values.
func summarizeBody(contentType string, body []byte, limits responseLimits) (bodySummary, error) {
	switch mediaType, _, _ := mime.ParseMediaType(contentType); mediaType {
	case runtime.ContentTypeJSON:
		return summarizeJSON(body, limits)
	case runtime.ContentTypeProtobuf:
		return summarizeProtobuf(body, limits)
	default:
		return bodySummary{}, errInvalidBody
	}
}

func summarizeJSON(body []byte, limits responseLimits) (summary bodySummary, err error) {
	if err := limits.checkJSON(body); err != nil {
		return summary, err
	}
	// The default options reject duplicate names, which client-go might resolve differently.
	if err := json.Unmarshal(body, &summary, jsontext.AllowInvalidUTF8(true)); err != nil {
		return summary, errInvalidBody
	}
	if summary.isStatus() {
		err = json.Unmarshal(body, &summary.status, jsontext.AllowInvalidUTF8(true))
	}
	return summary, err
}

func summarizeProtobuf(body []byte, limits responseLimits) (summary bodySummary, err error) {
	var envelope runtime.Unknown
	encoded, hasPrefix := bytes.CutPrefix(body, []byte(protobufPrefix))
	if !hasPrefix || envelope.Unmarshal(encoded) != nil {
		return summary, errInvalidBody
	}
	if err := limits.checkProtobuf(envelope.Raw); err != nil {
		return summary, err
	}
	summary.APIVersion = envelope.APIVersion
	summary.Kind = envelope.Kind
	switch {
	case summary.isStatus():
		err = summary.status.Unmarshal(envelope.Raw)
	case strings.HasSuffix(summary.Kind, "List"):
		var list metav1.ListMeta
		err = list.Unmarshal(findField(envelope.Raw, metadataField))
		summary.Metadata.ResourceVersion = list.ResourceVersion
	default:
		var object metav1.PartialObjectMetadata
		err = object.Unmarshal(envelope.Raw)
		metadata := &summary.Metadata
		metadata.Name = object.Name
		metadata.Namespace = object.Namespace
		metadata.UID = string(object.UID)
		metadata.ResourceVersion = object.ResourceVersion
	}
	return summary, err
}
