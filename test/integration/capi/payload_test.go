package capi

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const (
	v1beta3 = "kubeadm.k8s.io/v1beta3"
	v1beta4 = "kubeadm.k8s.io/v1beta4"
)

var (
	kubeadmCommand = regexp.MustCompile(`kubeadm (init|join) --config (\S+)`)
	separator      = regexp.MustCompile(`(?m)^---\n`)
)

// payload is what a simulated node takes from its cloud-config. No command in it is run.
type payload struct {
	raw   string
	files map[string]string
	// kubeadm is the InitConfiguration or JoinConfiguration that its kubeadm command names.
	kubeadm kubeadmDocument
	// clusterConfiguration is that document, which only init data has.
	clusterConfiguration string
}

// kubeadmDocument has the fields of kubeadm's three kinds that the tests look at.
type kubeadmDocument struct {
	APIVersion, Kind string
	ControlPlane     *struct{}
	NodeRegistration struct {
		KubeletExtraArgs json.RawMessage
		Taints           []corev1.Taint
	}
	Discovery struct {
		BootstrapToken struct {
			APIServerEndpoint, Token string
			CACertHashes             []string
		}
	}
	APIServer struct{ ExtraArgs json.RawMessage }
}

func readPayload(data []byte) (*payload, error) {
	var cloudConfig struct {
		Files  []struct{ Path, Content string } `json:"write_files"`
		Runcmd []string
	}
	if err := yaml.Unmarshal(data, &cloudConfig); err != nil {
		return nil, err
	}
	p := &payload{raw: string(data), files: map[string]string{}}
	for _, file := range cloudConfig.Files {
		p.files[file.Path] = file.Content
	}
	command := kubeadmCommand.FindStringSubmatch(strings.Join(cloudConfig.Runcmd, "\n"))
	if command == nil {
		return nil, errors.New("the payload runs neither kubeadm init nor kubeadm join")
	}
	for _, text := range separator.Split(p.files[command[2]], -1) {
		var document kubeadmDocument
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			return nil, err
		}
		if strings.EqualFold(document.Kind, command[1]+"Configuration") {
			p.kubeadm = document
		} else if document.Kind == "ClusterConfiguration" {
			p.clusterConfiguration = text
		}
	}
	if p.kubeadm.Kind == "" {
		return nil, fmt.Errorf("%s has no configuration for kubeadm %s", command[2], command[1])
	}
	return p, nil
}

func (p *payload) isInit() bool { return p.kubeadm.Kind == "InitConfiguration" }

func (p *payload) isControlPlane() bool { return p.isInit() || p.kubeadm.ControlPlane != nil }

// args decodes one of the document's extraArgs, which must have the shape of its API version.
func (d *kubeadmDocument) args(raw json.RawMessage) (map[string]string, error) {
	args := map[string]string{}
	if raw == nil {
		return args, nil
	}
	if d.APIVersion == v1beta3 {
		return args, json.Unmarshal(raw, &args)
	}
	var list []struct{ Name, Value string }
	err := json.Unmarshal(raw, &list)
	for _, arg := range list {
		args[arg.Name] = arg.Value
	}
	return args, err
}
