package kube

import (
	"bufio"
	"encoding/binary"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const nodeLimitUnit = "KiB for one Node"

// decodePage detects the encoding from the body, as rest.Request.Stream hides the Content-Type.
func (r *nodeListReader) decodePage() (page nodePage, err error) {
	reader := bufio.NewReader(&r.body)
	if prefix, _ := reader.Peek(len(protobufPrefix)); string(prefix) == protobufPrefix {
		_, _ = reader.Discard(len(prefix))
		err = r.decodeProtobuf(&protobufStream{reader: reader}, &page)
	} else {
		err = r.decodeJSON(reader, &page)
	}
	_, isSyntactic := errors.AsType[*jsontext.SyntacticError](err)
	_, isSemantic := errors.AsType[*json.SemanticError](err)
	if limit, ok := errors.AsType[*ResponseLimitError](err); ok {
		err = limit
	} else if isSyntactic || isSemantic || errors.Is(err, io.EOF) {
		err = errNotNodeList
	}
	return page, err
}

// maxListMembers bounds the members of a list's JSON object, which has four.
const maxListMembers = 16

func (r *nodeListReader) decodeJSON(body io.Reader, page *nodePage) error {
	// The decoder buffers a whole token, so the limit applies to each member and each item.
	reader := &limitedReader{reader: body, limit: maxNodeBytes, unit: nodeLimitUnit}
	// Detecting duplicates would store every name.
	decoder := jsontext.NewDecoder(reader, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err := expectToken(decoder, jsontext.BeginObject); err != nil {
		return err
	}
	for range maxListMembers {
		reader.byteCount = 0
		name, err := decoder.ReadToken()
		if err != nil || name.Kind() == jsontext.EndObject.Kind() {
			return err
		}
		switch name.String() {
		case "apiVersion":
			err = json.UnmarshalDecode(decoder, &page.APIVersion)
		case "kind":
			err = json.UnmarshalDecode(decoder, &page.Kind)
		case "metadata":
			err = json.UnmarshalDecode(decoder, &page.ListMeta)
		case "items":
			err = r.decodeJSONItems(decoder, reader)
		default:
			err = decoder.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	return errNotNodeList
}

func (r *nodeListReader) decodeJSONItems(decoder *jsontext.Decoder, reader *limitedReader) error {
	if decoder.PeekKind() == jsontext.Null.Kind() {
		return decoder.SkipValue()
	}
	if err := expectToken(decoder, jsontext.BeginArray); err != nil {
		return err
	}
	for decoder.PeekKind() != jsontext.EndArray.Kind() {
		var node struct {
			Metadata struct {
				Name string `json:"name"`
			} `json:"metadata"`
			Spec struct {
				ProviderID string `json:"providerID"`
			} `json:"spec"`
		}
		if err := json.UnmarshalDecode(decoder, &node); err != nil {
			return err
		}
		if err := r.addNode(node.Metadata.Name, node.Spec.ProviderID); err != nil {
			return err
		}
		reader.byteCount = 0
	}
	return expectToken(decoder, jsontext.EndArray)
}

func expectToken(decoder *jsontext.Decoder, expected jsontext.Token) error {
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() != expected.Kind() {
		return errNotNodeList
	}
	return err
}

// decodeProtobuf reads a runtime.Unknown, whose fields the API server writes in ascending order.
func (r *nodeListReader) decodeProtobuf(stream *protobufStream, page *nodePage) error {
	typeMeta, err := stream.readField(typeMetaField)
	if err != nil {
		return err
	}
	if page.TypeMeta.Unmarshal(typeMeta) != nil || page.Kind != "NodeList" {
		return errNotNodeList
	}
	length, err := stream.readHeader(rawField)
	if err != nil {
		return err
	}
	end := stream.offset + length
	listMeta, err := stream.readField(metadataField)
	if err != nil {
		return err
	}
	if page.ListMeta.Unmarshal(listMeta) != nil {
		return errNotNodeList
	}
	for stream.offset < end {
		node, err := stream.readField(itemsField)
		if err != nil {
			return err
		}
		name, providerID := findField(findField(node, metadataField), nameField), findField(findField(node, specField), providerIDField)
		if err := r.addNode(string(name), string(providerID)); err != nil {
			return err
		}
	}
	// Reading to the end lets the connection be reused.
	_, _ = stream.reader.Discard(maxListMetaBytes)
	return nil
}

// protobufStream reads length-delimited fields one at a time.
type protobufStream struct {
	reader *bufio.Reader
	offset int
	buffer []byte
}

func (s *protobufStream) ReadByte() (byte, error) {
	s.offset++
	return s.reader.ReadByte()
}

// readHeader returns the length of the next field, which must have the expected number.
func (s *protobufStream) readHeader(expected protowire.Number) (int, error) {
	tag, err := binary.ReadUvarint(s)
	if err != nil {
		return 0, err
	}
	if tag != protowire.EncodeTag(expected, protowire.BytesType) {
		return 0, errNotNodeList
	}
	length, err := binary.ReadUvarint(s)
	if err == nil && length > maxNodeListBytes {
		return 0, &ResponseLimitError{Limit: maxNodeListBytes >> 10, Unit: "KiB"}
	}
	return int(length), err
}

// readField returns the next field's content, which is valid until the next call.
func (s *protobufStream) readField(expected protowire.Number) ([]byte, error) {
	length, err := s.readHeader(expected)
	if err != nil {
		return nil, err
	}
	if length > maxNodeBytes {
		return nil, &ResponseLimitError{Limit: maxNodeBytes >> 10, Unit: nodeLimitUnit}
	}
	s.buffer = slices.Grow(s.buffer[:0], length)[:length]
	s.offset += length
	_, err = io.ReadFull(s.reader, s.buffer)
	return s.buffer, err
}
