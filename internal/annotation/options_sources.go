package annotation

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// maxEntries bounds a list in an annotation, as the CRD bounds spec.files.
const maxEntries = 200

// Key names one value of a Secret or ConfigMap in the config's namespace.
type Key struct {
	// Secret is false for a ConfigMap.
	Secret bool   `json:"secret,omitempty"`
	Name   string `json:"name"`
	Key    string `json:"key"`
}

// SecretKey returns the Key that a spec's contentFrom or passwdFrom names.
func SecretKey[S bootstrapv1.SecretFileSource | bootstrapv1.SecretPasswdSource](source S) Key {
	from := bootstrapv1.SecretFileSource(source)
	return Key{Secret: true, Name: from.Name, Key: from.Key}
}

// File is an entry of the FilesFrom annotation.
type File struct {
	// File holds everything but the content.
	File bootstrapv1.File `json:"file"`
	From Key              `json:"from"`
}

// source is the annotation syntax of a Key.
type source struct {
	ConfigMap *bootstrapv1.SecretFileSource `json:"configMap"`
	Secret    *bootstrapv1.SecretFileSource `json:"secret"`
}

// fileEntry is the annotation syntax of a File: an item of spec.files whose source is under
// contentFrom, or at the same level as path.
type fileEntry struct {
	bootstrapv1.File
	source
	ContentFrom *source `json:"contentFrom"`
}

func (s source) toKey() (Key, error) {
	switch {
	case s.ConfigMap != nil && s.Secret == nil:
		return newKey(false, s.ConfigMap.Name, s.ConfigMap.Key)
	case s.Secret != nil && s.ConfigMap == nil:
		return newKey(true, s.Secret.Name, s.Secret.Key)
	}
	return Key{}, errors.New("needs exactly one of configMap and secret, each with a name and a key")
}

func newKey(secret bool, name, key string) (Key, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Key{}, errors.New("needs the name of an object in the config's namespace")
	}
	if len(validation.IsConfigMapKey(key)) > 0 {
		return Key{}, errors.New("needs a key made of letters, digits, '-', '_' and '.'")
	}
	return Key{Secret: secret, Name: name, Key: key}, nil
}

func (e fileEntry) toFile() (File, error) {
	from := e.source
	if e.ContentFrom != nil {
		if from != (source{}) {
			return File{}, errors.New("names its source twice")
		}
		from = *e.ContentFrom
	}
	switch {
	case e.Path == "":
		return File{}, errors.New("needs a path")
	case e.Content != "":
		return File{}, errors.New("cannot have inline content; use spec.files")
	case !slices.Contains([]bootstrapv1.Encoding{"", bootstrapv1.Base64, bootstrapv1.Gzip, bootstrapv1.GzipBase64}, e.Encoding):
		return File{}, errors.New("encoding must be base64, gzip or gzip+base64")
	case !slices.Contains([]bootstrapv1.FileContentFormat{"", bootstrapv1.FileContentFormatRaw, bootstrapv1.FileContentFormatTemplate}, e.ContentFormat):
		return File{}, errors.New("contentFormat must be Raw or Template")
	}
	key, err := from.toKey()
	return File{File: e.File, From: key}, err
}

func parseFiles(value string) ([]File, error) {
	return parseList(value, fileEntry.toFile)
}

// parseKeys reads comma-separated KIND/NAME/KEY references, or their YAML form.
func parseKeys(value string) ([]Key, error) {
	if strings.Contains(value, ":") {
		return parseList(value, source.toKey)
	}
	return convertEach(strings.Split(value, ","), parseKey)
}

func parseKey(reference string) (Key, error) {
	parts := strings.Split(strings.TrimSpace(reference), "/")
	kind := strings.ToLower(parts[0])
	if len(parts) != 3 || kind != "secret" && kind != "configmap" {
		return Key{}, errors.New("must be secret/NAME/KEY or configmap/NAME/KEY")
	}
	return newKey(kind == "secret", parts[1], parts[2])
}

// parseList reads a YAML or JSON list of entries, or a single entry.
func parseList[Entry, Result any](value string, convert func(Entry) (Result, error)) ([]Result, error) {
	document, err := yamlnode.Parse([]byte(value))
	if err != nil {
		return nil, err
	}
	entries, isList := document.(yamlnode.List)
	if !isList {
		entries = yamlnode.List{document}
	}
	return convertEach(entries, func(node yamlnode.Node) (result Result, err error) {
		var entry Entry
		if err := yamlnode.Decode(node, &entry); err != nil {
			return result, err
		}
		return convert(entry)
	})
}

func convertEach[Entry, Result any](entries []Entry, convert func(Entry) (Result, error)) ([]Result, error) {
	if len(entries) > maxEntries {
		return nil, fmt.Errorf("must have at most %d entries", maxEntries)
	}
	var results []Result
	for i, entry := range entries {
		result, err := convert(entry)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i, err)
		}
		results = append(results, result)
	}
	return results, nil
}
