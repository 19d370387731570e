package normalize

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-systemd/v22/unit"
	"github.com/vincent-petithory/dataurl"

	"github.com/bootstream/bootstream/internal/platform/yamlnode"
)

// scriptPath is the script that runs kubeadm and the commands. Its trailing blank lines are insignificant.
const scriptPath = "/etc/kubeadm.sh"

// settingsPaths are the files, with one setting on each line, that each provider formats differently.
var settingsPaths = []string{"/etc/ssh/sshd_config", "/etc/ntp.conf"}

func (r reader) normalizeIgnition(data []byte) (Payload, error) {
	document, err := yamlnode.Parse(data)
	config, isMap := pruneDefaults(document, null, falseNode).(yamlnode.Map)
	if err != nil || !isMap {
		return Payload{}, errors.New("is not a valid Ignition config")
	}
	header, _ := config.Get("ignition").(yamlnode.Map)
	storage, _ := config.Get("storage").(yamlnode.Map)
	systemd, _ := config.Get("systemd").(yamlnode.Map)
	config = setField(config, "storage", setField(storage, "files", indexByName(storage.Get("files"), "path", r.normalizeIgnitionFile)))
	config = setField(config, "systemd", setField(systemd, "units", indexByName(systemd.Get("units"), "name", normalizeSystemdUnit)))
	return Payload{"Ignition " + yamlnode.Text(header.Get("version")), config, data}, nil
}

func (r reader) normalizeIgnitionFile(path string, file yamlnode.Map) yamlnode.Map {
	contents, _ := file.Get("contents").(yamlnode.Map)
	url, err := dataurl.DecodeString(yamlnode.Text(contents.Get("source")))
	if err != nil {
		return file
	}
	text := string(url.Data)
	if slices.Contains(settingsPaths, path) {
		text = strings.Join(strings.Fields(comment.ReplaceAllString(text, "")), " ")
	} else if path == scriptPath {
		text = strings.TrimRight(text, "\n")
	}
	return setField(setField(file, "compression", contents.Get("compression")), "contents", r.normalizeContent(path, text))
}

var comment = regexp.MustCompile(`#.*`)

// normalizeSystemdUnit keeps the settings that have a value.
func normalizeSystemdUnit(_ string, fields yamlnode.Map) yamlnode.Map {
	options, err := unit.DeserializeOptions(strings.NewReader(yamlnode.Text(fields.Get("contents"))))
	if err != nil {
		return fields
	}
	var settings strings.Builder
	for _, option := range options {
		if option.Value != "" {
			settings.WriteString(option.String())
		}
	}
	return setField(fields, "contents", yamlnode.String(settings.String()))
}
