package cloudconfig

import (
	"bytes"
	"errors"
	"strings"
)

// Is reports whether data is a cloud-config.
func Is(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimPrefix(data, []byte(jinjaHeader)), []byte(header))
}

// KubeadmConfig returns kubeadm's configuration file from a cloud-config that bootstream or the
// kubeadm bootstrap provider wrote. It matches their text layout, because the document need not be
// valid YAML until its Jinja is expanded. Text in a user's file is indented further, and so cannot
// match.
func KubeadmConfig(data []byte) (string, error) {
	const contentIndent = "      "
	start := -1
	for _, item := range []string{"\n  - path: ", "\n-   path: "} {
		for _, path := range []string{initConfigPath, joinConfigPath} {
			start = max(start, bytes.LastIndex(data, []byte(item+path+"\n")))
		}
	}
	if start < 0 {
		return "", errors.New("the cloud-config has no kubeadm configuration")
	}
	_, content, _ := bytes.Cut(data[start:], []byte("\n    content: |"))
	_, content, _ = bytes.Cut(content, []byte("\n"))
	var config strings.Builder
	for line := range bytes.Lines(content) {
		text, indented := bytes.CutPrefix(line, []byte(contentIndent))
		if !indented && line[0] != '\n' {
			break
		}
		config.Write(text)
	}
	return config.String(), nil
}
