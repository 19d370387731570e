package plan

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/bootstream/bootstream/internal/payload/yamldoc"
)

// ErrExpands is returned for gzip data that expands past the limit.
var ErrExpands = errors.New("expands past the limit")

// EndLine appends a line break to non-empty text that does not end in one.
func EndLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// Bytes returns the content with any base64 undone. Gzip is left in place.
func (f File) Bytes() ([]byte, error) {
	if f.YAML != nil {
		return []byte(yamldoc.EncodeStream(f.YAML)), nil
	}
	if f.Encoding == "" {
		return []byte(f.Content), nil
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(f.Content), ""))
	if err != nil {
		return nil, errors.New("is not valid base64")
	}
	return data, nil
}

// compressors are reused, because making one costs more than compressing a payload.
var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestCompression) // NewWriterLevel fails only for an invalid level.
	return writer
}}

// Gzip compresses data. Equal data gives equal bytes.
func Gzip(data []byte) []byte {
	var out bytes.Buffer
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(&out)
	// Writes to a Buffer never fail, so neither Write nor Close can.
	_, _ = writer.Write(data)
	_ = writer.Close()
	return out.Bytes()
}

// Gunzip writes at most limit bytes of data's expansion to out, and returns how many.
func Gunzip(out io.Writer, data []byte, limit int64) (int64, error) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	var size int64
	if err == nil {
		size, err = io.Copy(out, io.LimitReader(reader, limit+1))
	}
	switch {
	case err != nil:
		return size, errors.New("is not valid gzip")
	case size > limit:
		return size, ErrExpands
	}
	return size, nil
}
