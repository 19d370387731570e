package ignition

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"

	"github.com/vincent-petithory/dataurl"
)

const base64Prefix = "data:;base64,"

// placeholders start the text that infrastructure providers replace in a
// config: IronCore Metal's $${METAL_HOSTNAME}, Tinkerbell's PROVIDER_ID and
// CloudStack's ds.meta_data.failuredomain. base64 would hide it from them.
var placeholders = [][]byte{[]byte("$${"), []byte("PROVIDER_ID"), []byte("ds.meta_data.failuredomain")}

func containsPlaceholder(data []byte) bool {
	return slices.ContainsFunc(placeholders, func(placeholder []byte) bool { return bytes.Contains(data, placeholder) })
}

// Escape returns text as it is spelled inside kubeadm's configuration in a config.
func Escape(text string) string { return dataurl.EscapeString(text) }

func encodeTextURL(text string) string { return "data:," + Escape(text) }

// encodeURL returns the shorter data URL for data, or the percent-encoded one if data has a placeholder.
func encodeURL(data []byte) string {
	escaped := len("data:,")
	for _, c := range data {
		unreserved := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '.' || c == '_'
		if escaped++; !unreserved {
			escaped += len("XX")
		}
	}
	if escaped <= len(base64Prefix)+base64.StdEncoding.EncodedLen(len(data)) || containsPlaceholder(data) {
		return encodeTextURL(string(data))
	}
	return base64Prefix + base64.StdEncoding.EncodeToString(data)
}

var base64Source = regexp.MustCompile(`"source":"` + base64Prefix + `[^"]*"`)

// NormalizeURLs percent-encodes each file with a placeholder that an earlier release wrote in base64.
func NormalizeURLs(config []byte) []byte {
	return base64Source.ReplaceAllFunc(config, func(field []byte) []byte {
		_, encoded, _ := bytes.Cut(field[:len(field)-1], []byte(base64Prefix))
		data, err := base64.StdEncoding.AppendDecode(nil, encoded)
		if err != nil || !containsPlaceholder(data) {
			return field
		}
		return []byte(`"source":"` + encodeTextURL(string(data)) + `"`)
	})
}
