package kube

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// protobufPrefix precedes the runtime.Unknown in each Kubernetes protobuf body.
const protobufPrefix = "k8s\x00"

// Field numbers, from the generated.proto files of k8s.io/api and k8s.io/apimachinery.
const (
	typeMetaField   protowire.Number = 1 // runtime.Unknown
	rawField        protowire.Number = 2 // runtime.Unknown
	metadataField   protowire.Number = 1 // every object and list
	itemsField      protowire.Number = 2 // every list
	nameField       protowire.Number = 1 // ObjectMeta
	specField       protowire.Number = 2 // Node
	providerIDField protowire.Number = 3 // NodeSpec
)

// iterateFields yields each field's number and, if it is length-delimited, its
// content. It allocates nothing. At a malformed field it yields number 0, and stops.
func iterateFields(message []byte) iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for len(message) > 0 {
			number, wireType, length := protowire.ConsumeField(message)
			if length < 0 {
				yield(0, nil)
				return
			}
			var content []byte
			if wireType == protowire.BytesType {
				_, _, tagLength := protowire.ConsumeTag(message)
				content, _ = protowire.ConsumeBytes(message[tagLength:])
			}
			if !yield(number, content) {
				return
			}
			message = message[length:]
		}
	}
}

// findField returns the content of the first field with the number, or nil.
func findField(message []byte, expected protowire.Number) []byte {
	for number, content := range iterateFields(message) {
		if number == expected {
			return content
		}
	}
	return nil
}
