package harness

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// What cloud-init's instance data says of the node.
const (
	NodeHostname   = "node-1"
	NodeInstanceID = "i-0123456789abcdef0"
)

//go:embed cloudinit.py
var cloudInitScript string

// CloudConfig is a payload as a node sees it, after cloud-init has
// decompressed it, expanded its Jinja and loaded its YAML.
type CloudConfig struct {
	// Error says why cloud-init could not use the payload, if it could not.
	Error string `json:"error"`
	// Warnings are those that cloud-init logged, such as for an unknown Jinja variable.
	Warnings []string `json:"warnings"`
	// Modules holds each top-level key, with the types that YAML gave its values.
	// A value that JSON has no type for, such as a date, is {"python": its repr}.
	Modules map[string]any `json:"modules"`
	// Files are the writes that the write_files module would make, in order.
	Files []File `json:"files"`
}

// File is one write to a node's disk.
type File struct {
	Path string `json:"path"`
	// Owner is user:group.
	Owner   string      `json:"owner"`
	Mode    fs.FileMode `json:"mode"`
	Append  bool        `json:"append"`
	Content []byte      `json:"content"`
}

// File returns the last write to a path, or nil.
func (c CloudConfig) File(path string) *File {
	for _, file := range slices.Backward(c.Files) {
		if file.Path == path {
			return &file
		}
	}
	return nil
}

// CloudInitRoot returns the directory that Debian's cloud-init and its Python
// packages are unpacked in, or skips the test.
func CloudInitRoot(t T) string {
	t.Helper()
	return getFetchedPath(t, "cloud-init")
}

// CloudInit puts payloads through real cloud-init, which writes no file and runs
// no command. Starting it takes most of a second, so pass many at once.
func CloudInit(t T, payloads ...[]byte) []CloudConfig {
	t.Helper()
	input, err := json.Marshal(payloads)
	Must(t, err)
	var stderr strings.Builder
	// The unpacked packages are built for Debian's Python, not for the first on PATH.
	cmd := exec.CommandContext(ctx, "/usr/bin/python3", "-c", cloudInitScript, NodeHostname, NodeInstanceID)
	cmd.Dir = filepath.Join(CloudInitRoot(t), "usr", "lib", "python3", "dist-packages") // First on the import path.
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("running cloud-init: %v\n%s", err, &stderr)
	}
	var configs []CloudConfig
	Must(t, json.Unmarshal(output, &configs))
	return configs
}
