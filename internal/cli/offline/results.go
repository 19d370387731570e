package offline

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/payload"
)

// Result is one payload, or the error that prevented rendering it.
type Result struct {
	File              string             `json:"file"`
	Object            string             `json:"object"`
	Owner             string             `json:"owner,omitempty"`
	Role              payload.Role       `json:"role,omitempty"`
	KubernetesVersion string             `json:"kubernetesVersion,omitempty"`
	Format            bootstrapv1.Format `json:"format,omitempty"`
	// Value holds an uncompressed payload, and Binary a compressed one.
	Value  string `json:"value,omitempty"`
	Binary []byte `json:"valueBase64,omitempty"`
	// Notes say how the payload may differ from a real one, beyond its credentials.
	Notes []string `json:"notes,omitempty"`
	Error string   `json:"error,omitempty"`
}

// RenderAll returns the result of each config among objects, or only of those
// that match name. Each payload is rendered when the iterator reaches it.
func RenderAll(objects []*manifest.Object, name string, defaults Defaults) (iter.Seq[Result], error) {
	var selected []*manifest.Object
	for _, object := range objects {
		if fieldErr := MistypedKind(object); fieldErr != nil {
			return nil, fmt.Errorf("%s:%d: %s: %s", object.File, object.Line, fieldErr.Field, fieldErr.Detail)
		}
		if HoldsConfig(object) && slices.Contains([]string{"", object.Name, object.Kind + "/" + object.Name, object.String()}, name) {
			selected = append(selected, object)
		}
	}
	if len(selected) == 0 && name != "" {
		return nil, fmt.Errorf("%s named %q", NoConfigs, name)
	}
	if len(selected) == 0 {
		return nil, errors.New(NoConfigs)
	}
	inventory := NewInventory(objects)
	return func(yield func(Result) bool) {
		for _, object := range selected {
			if !inventory.yieldResults(object, defaults, yield) {
				return
			}
		}
	}, nil
}

// yieldResults yields one result for each usage of object, and returns false as soon as yield does.
func (i *Inventory) yieldResults(object *manifest.Object, defaults Defaults, yield func(Result) bool) bool {
	config, fieldErr := Decode(object)
	if fieldErr != nil {
		return yield(Result{File: object.File, Object: object.String(), Error: fieldErr.Field + ": " + fieldErr.Detail})
	}
	for _, node := range i.Nodes(config, defaults) {
		if !yield(i.buildResult(node, defaults)) {
			return false
		}
	}
	return true
}

// NoConfigs is the message for input that has no config to render.
const NoConfigs = "the input has no KubeadmConfig, KubeadmConfigTemplate, KubeadmControlPlane or KubeadmControlPlaneTemplate"

func (i *Inventory) buildResult(node Node, defaults Defaults) Result {
	result := Result{
		File: node.Config.File, Object: node.Config.String(), Owner: node.Owner,
		Role: node.Role, KubernetesVersion: node.KubernetesVersion, Notes: buildNotes(node, defaults),
	}
	rendered, err := i.Render(node)
	if err != nil {
		result.Error = err.Error()
		return result
	}
	for _, source := range rendered.Absent {
		result.Notes = append(result.Notes, fmt.Sprintf("%s %s is not in the input, so a placeholder stands for it", source.Kind, source.Name))
	}
	result.Format = rendered.Format
	if utf8.Valid(rendered.Data) {
		result.Value = string(rendered.Data)
	} else {
		result.Binary = rendered.Data
	}
	return result
}

// UnpatchedNote is the note for a Node that is Unpatched.
const UnpatchedNote = "its ClusterClass has patches that may change it, and they are not applied here"

func buildNotes(node Node, defaults Defaults) []string {
	var notes []string
	for _, path := range node.Config.UnknownFields {
		notes = append(notes, path+" is an unknown field, and is ignored")
	}
	if node.Unpatched {
		notes = append(notes, UnpatchedNote)
	}
	for _, setting := range []struct{ flag, given, used string }{
		{"--role", string(defaults.Role), string(node.Role)},
		{"--kubernetes-version", defaults.KubernetesVersion, node.KubernetesVersion},
		{"--cluster-name", defaults.ClusterName, node.Cluster.Name},
		{"--endpoint", defaults.Endpoint, node.Cluster.Endpoint},
	} {
		if setting.given != "" && setting.given != setting.used {
			notes = append(notes, fmt.Sprintf("%s does not apply, since the input says %s", setting.flag, setting.used))
		}
	}
	return notes
}

// WriteDiagnostics writes a line for each note, and for the error.
func (r Result) WriteDiagnostics(w io.Writer) {
	for _, note := range r.Notes {
		fmt.Fprintf(w, "note: %s: %s: %s\n", r.File, r.Object, note)
	}
	if r.Error != "" {
		fmt.Fprintf(w, "error: %s: %s: %s\n", r.File, r.Object, r.Error)
	}
}

// WriteText writes a single result's payload unmodified. With several results, it writes each as text
// after a label. It buffers one result to distinguish the two cases.
func WriteText(w io.Writer, results iter.Seq[Result]) error {
	buffered := bufio.NewWriter(w)
	var pending Result
	resultCount := 0
	for result := range results {
		if resultCount > 0 {
			if err := pending.writeLabelled(buffered); err != nil {
				return err
			}
		}
		pending = result
		resultCount++
	}
	var err error
	if resultCount > 1 {
		err = pending.writeLabelled(buffered)
	} else {
		_, err = fmt.Fprintf(buffered, "%s%s", pending.Value, pending.Binary)
	}
	if err != nil {
		return err
	}
	return buffered.Flush()
}

func (r Result) writeLabelled(w io.Writer) (err error) {
	switch {
	case r.Error != "":
	case r.Binary != nil:
		_, err = fmt.Fprintf(w, "--- # %s, gzip in base64\n%s\n", r.formatLabel(), base64.StdEncoding.EncodeToString(r.Binary))
	default:
		_, err = fmt.Fprintf(w, "--- # %s\n%s\n", r.formatLabel(), strings.TrimSuffix(r.Value, "\n"))
	}
	return err
}

func (r Result) formatLabel() string {
	subject := r.Object
	if r.Owner != "" {
		subject += " for " + r.Owner
	}
	return fmt.Sprintf("%s: %s, %s, %d bytes", subject, r.Role, r.KubernetesVersion, len(r.Value)+len(r.Binary))
}
