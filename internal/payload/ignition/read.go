package ignition

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/vincent-petithory/dataurl"

	"github.com/bootstream/bootstream/internal/payload/plan"
)

// Is reports whether data is an Ignition config.
func Is(data []byte) bool { return bytes.HasPrefix(data, []byte("{")) }

// KubeadmConfig returns kubeadm's configuration file from a config of any spec version.
func KubeadmConfig(data []byte) (string, error) {
	var config struct {
		Storage struct {
			Files []struct {
				Path     string
				Append   json.RawMessage
				Contents struct{ Source string }
			}
		}
	}
	if json.Unmarshal(data, &config) != nil {
		return "", errors.New("the data is not a valid Ignition config")
	}
	for _, file := range slices.Backward(config.Storage.Files) {
		if file.Path != configPath || string(file.Append) == "true" {
			continue
		}
		if text, inline := decodeInlineText(file.Contents.Source); inline {
			return text, nil
		}
	}
	return "", errors.New("the Ignition config has no kubeadm configuration")
}

func decodeInlineText(source string) (text string, inline bool) {
	url, err := dataurl.DecodeString(source)
	if err != nil {
		return "", false
	}
	return string(url.Data), true
}

// Ignition does not read gzip as a whole, but since spec 3.1 a config can have
// itself replaced by a compressed one.
const (
	wrapperStart   = `{"ignition":{"config":{"replace":{"compression":"gzip","source":"data:;base64,`
	wrapperVersion = `"}},"version":"`
	wrapperEnd     = `"}}`
)

// CanCompress reports whether Compress works for a spec version.
func CanCompress(version string) bool { return version >= "3.1" }

// Compress returns a config that holds config in gzip and has the same effect.
func Compress(config []byte) []byte {
	var header struct{ Ignition struct{ Version string } }
	// A config that is not JSON has no version, and Ignition rejects the result as it would the config.
	_ = json.Unmarshal(config, &header)
	return []byte(wrapperStart + base64.StdEncoding.EncodeToString(plan.Gzip(config)) + wrapperVersion + header.Ignition.Version + wrapperEnd)
}

// Compressed returns the gzip inside a config that Compress made.
func Compressed(config []byte) (gzip []byte, found bool) {
	rest, found := bytes.CutPrefix(config, []byte(wrapperStart))
	if !found {
		return nil, false
	}
	encoded, _, _ := strings.Cut(string(rest), wrapperVersion)
	gzip, err := base64.StdEncoding.DecodeString(encoded)
	return gzip, err == nil
}
