package offline

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/cluster-api/util/secret"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/payload"
)

// Rendered is a node's payload.
type Rendered struct {
	payload.Payload
	// Absent are the sources, other than certificates, for which it holds placeholders.
	Absent []payload.Source
}

// Render renders node with the same code as the renderer service.
func (i *Inventory) Render(node Node) (Rendered, error) {
	in, err := i.buildInput(node)
	if err != nil {
		return Rendered{}, err
	}
	absent := addPlaceholders(&in)
	rendered, err := payload.Render(in)
	if err != nil {
		return Rendered{}, errors.New(node.Config.rewritePath(err.Error()))
	}
	return Rendered{Payload: rendered, Absent: absent}, nil
}

// Lint returns the renderer's warnings for node. It leaves errors to Render.
func (i *Inventory) Lint(node Node) field.ErrorList {
	in, err := i.buildInput(node)
	if err != nil {
		return nil
	}
	warnings := payload.Lint(in)
	for _, warning := range warnings {
		warning.Field = node.Config.rewritePath(warning.Field)
	}
	return warnings
}

func (i *Inventory) buildInput(node Node) (in payload.Input, err error) {
	if node.lookupErr != nil {
		return in, node.lookupErr
	}
	options, errs := annotation.Parse(node.Annotations)
	if len(errs) > 0 {
		return in, errs.ToAggregate()
	}
	in = payload.Input{
		Role: node.Role, Spec: node.Config.Spec, Options: options,
		KubernetesVersion: node.KubernetesVersion, Cluster: node.Cluster,
	}
	if payload.NeedsToken(in.Role, in.Spec) {
		in.Token = placeholderToken
	}
	in.Sources, err = i.findSources(node.namespace, payload.References(in.Role, in.Spec, options, in.Cluster.Name))
	return in, err
}

// rewritePath converts the KubeadmConfig field path at the start of text to the corresponding path in c.
func (c *Config) rewritePath(text string) string {
	if rest, found := strings.CutPrefix(text, "spec."); found {
		return c.SpecPath.String() + "." + rest
	}
	return text
}

// findSources returns the requested sources that the manifests contain.
func (i *Inventory) findSources(namespace string, requested []payload.Source) (payload.Sources, error) {
	sources := payload.Sources{}
	for _, source := range requested {
		object, err := i.find(schema.GroupKind{Kind: string(source.Kind)}, namespace, source.Name)
		if err != nil {
			return nil, err
		}
		// Treat a SOPS-encrypted Secret as missing, because its values cannot be read.
		if object == nil || object.Value("sops") != nil {
			continue
		}
		if i.data[object] == nil {
			data, err := decodeData(object)
			if err != nil {
				return nil, fmt.Errorf("%s (%s:%d): %w", source, object.File, object.Line, err)
			}
			i.data[object] = data
		}
		sources[source] = i.data[object]
	}
	return sources, nil
}

func decodeData(object *manifest.Object) (map[string][]byte, error) {
	encoded, plain := "data", "stringData"
	if object.Kind == string(payload.ConfigMap) {
		encoded = "binaryData"
		plain = "data"
	}
	data := map[string][]byte{}
	for _, section := range []string{encoded, plain} {
		values := object.Child(section)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			text, isText := values[key].(string)
			if !isText && values[key] != nil {
				return nil, fmt.Errorf("%s[%s] must be a string: put it in quotes", section, key)
			}
			data[key] = []byte(text)
			if section == encoded {
				var err error
				if data[key], err = base64.StdEncoding.DecodeString(text); err != nil {
					return nil, fmt.Errorf("%s[%s] is not valid base64: plain text goes in %s", section, key, plain)
				}
			}
		}
	}
	return data, nil
}

// addPlaceholders generates the missing sources. A source that exists but lacks a key is left for the
// renderer to report.
func addPlaceholders(in *payload.Input) (absent []payload.Source) {
	for _, certificate := range payload.Certificates(in.Role, in.Spec) {
		source := payload.Source{Kind: payload.Secret, Name: secret.Name(in.Cluster.Name, certificate.Purpose)}
		if in.Sources[source] == nil {
			in.Sources[source] = buildPlaceholderPair(certificate)
		}
	}
	placeholders := payload.Sources{}
	placeholder := func(key annotation.Key, value []byte) {
		source := payload.SourceOf(key)
		if key.Name == "" || in.Sources[source] != nil {
			return
		}
		if placeholders[source] == nil {
			placeholders[source] = map[string][]byte{}
			absent = append(absent, source)
		}
		placeholders[source][key.Key] = value
	}
	for _, user := range in.Spec.Users {
		placeholder(annotation.SecretKey(user.PasswdFrom.Secret), []byte("!placeholder"))
	}
	for _, file := range in.Spec.Files {
		key := annotation.SecretKey(file.ContentFrom.Secret)
		placeholder(key, buildPlaceholderValue(key, file.Encoding))
	}
	for _, file := range in.Options.FilesFrom {
		placeholder(file.From, buildPlaceholderValue(file.From, file.File.Encoding))
	}
	for _, key := range in.Options.CloudConfigFrom {
		placeholder(key, []byte("{}"))
	}
	maps.Copy(in.Sources, placeholders)
	return absent
}
