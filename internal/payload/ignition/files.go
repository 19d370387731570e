package ignition

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	v2 "github.com/flatcar/ignition/config/v2_3/types"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload/plan"
)

const (
	rootFilesystem = "root"
	defaultMode    = 0o644
	// specialBits are setuid, setgid and sticky, which Ignition leaves out when it writes a file.
	specialBits = 0o7000
	// maxInflated is the largest decompressed size that could fit in a Secret.
	maxInflated = 1 << 20
)

func (e *encoder) addFiles() {
	inflatable := int64(maxInflated)
	for _, from := range e.node.Files {
		if !path.IsAbs(from.Path) {
			e.reject(from.Field.Child("path"), "a path must be absolute")
		}
		contents, err := e.buildContents(from, &inflatable)
		if err != nil {
			e.reject(from.Field, "the content "+err.Error())
		}
		file := newFile(from.Path, e.parseMode(from), contents)
		file.Append = from.Append != nil && *from.Append
		user, group, _ := strings.Cut(from.Owner, ":")
		file.User = (*v2.NodeUser)(parseAccount(user))
		file.Group = parseAccount(group)
		e.config.Storage.Files = append(e.config.Storage.Files, file)
	}
}

// buildContents expands gzip for spec 2.3, whose readers cannot do so for inline data.
func (e *encoder) buildContents(file plan.File, inflatable *int64) (v2.FileContents, error) {
	data, err := file.Bytes()
	if err != nil || file.Encoding != bootstrapv1.GzipBase64 || len(data) == 0 {
		return v2.FileContents{Source: encodeURL(data)}, err
	}
	if e.Version != "" {
		return v2.FileContents{Source: encodeURL(data), Compression: "gzip"}, nil
	}
	var inflated bytes.Buffer
	size, err := plan.Gunzip(&inflated, data, *inflatable)
	if *inflatable = max(*inflatable-size, 0); errors.Is(err, plan.ErrExpands) {
		return v2.FileContents{}, errors.New("is over 1 MiB once expanded, as spec 2.3 needs it; spec 3 keeps it compressed")
	}
	return v2.FileContents{Source: encodeURL(inflated.Bytes())}, err
}

func (e *encoder) parseMode(file plan.File) int {
	if file.Permissions == "" {
		return defaultMode
	}
	mode, err := strconv.ParseUint(strings.TrimPrefix(file.Permissions, "0o"), 8, 12)
	if err != nil {
		e.reject(file.Field.Child("permissions"), "permissions must be an octal number, such as 0644")
		return defaultMode
	}
	if mode&specialBits != 0 {
		e.preamble = append(e.preamble, fmt.Sprintf("chmod %o '%s'", mode, strings.ReplaceAll(file.Path, "'", `'\''`)))
	}
	return int(mode &^ specialBits)
}

// parseAccount parses the user or group part of an owner: a name, a numeric ID or "".
func parseAccount(name string) *v2.NodeGroup {
	if name = strings.TrimSpace(name); name == "" {
		return nil
	}
	if id, err := strconv.ParseUint(name, 10, 31); err == nil {
		return &v2.NodeGroup{ID: new(int(id))}
	}
	return &v2.NodeGroup{Name: name}
}

func newFile(path string, mode int, contents v2.FileContents) v2.File {
	return v2.File{
		Filesystem: rootFilesystem, Path: path,
		Mode: &mode, Contents: contents,
	}
}

// addText adds a file that bootstream generates. Its URL is never base64, so that a token in it can be
// found and replaced without encoding the config again.
func (e *encoder) addText(path string, mode int, text string) {
	e.config.Storage.Files = append(e.config.Storage.Files, newFile(path, mode, v2.FileContents{Source: encodeTextURL(text)}))
}
