// Package ignition encodes a node's plan as an Ignition config. The config is built in spec 2.3, which
// is also the version that additionalConfig yields, and the merged result is translated if spec 3 is
// requested.
package ignition

import (
	"encoding/json"
	"reflect"

	"github.com/flatcar/ignition/config/v2_3"
	v2 "github.com/flatcar/ignition/config/v2_3/types"
	"github.com/flatcar/ignition/config/validate"
	"k8s.io/apimachinery/pkg/util/validation/field"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/bootstream/bootstream/internal/payload/plan"
)

// Settings are what Ignition needs beyond the plan.
type Settings struct {
	// Version is a 3.x spec version, or empty for 2.3.
	Version    string
	Additional bootstrapv1.ContainerLinuxConfig
	// Spec is the path of the spec, for errors.
	Spec *field.Path
}

func (s Settings) additionalPath() *field.Path {
	return s.Spec.Child("ignition", "containerLinuxConfig", "additionalConfig")
}

// Encode returns the config, or the fields that Ignition cannot honour.
func Encode(node *plan.Node, settings Settings) ([]byte, field.ErrorList) {
	e := encoder{Settings: settings, node: node}
	e.config.Ignition.Version = v2.MaxVersion.String()
	e.addUsers()
	e.addFiles()
	e.addKubeadm()
	e.addNTP()
	e.addDisks()
	e.addFilesystems()
	e.addMounts()
	if settings.Additional.AdditionalConfig != "" {
		additional, _, errs := transpile(settings)
		e.config = v2_3.Append(e.config, additional)
		e.errs = append(e.errs, errs...)
	}
	if len(e.errs) > 0 {
		return nil, e.errs
	}
	if settings.Version != "" {
		return encodeV3(e.config, settings)
	}
	return marshal(e.config), nil
}

type encoder struct {
	Settings
	node   *plan.Node
	config v2.Config
	// preamble holds the commands for the settings that Ignition cannot apply itself.
	preamble []string
	errs     field.ErrorList
}

func (e *encoder) reject(path *field.Path, reason string) {
	e.errs = append(e.errs, field.Forbidden(path, "with format: ignition, "+reason))
}

// check applies Ignition's own rules to a part of the config that came from path.
func (e *encoder) check(path *field.Path, part any) {
	if report := validate.ValidateWithoutSource(reflect.ValueOf(part)); report.IsFatal() {
		e.reject(path, describeEntry(report.Entries[0]))
	}
}

func (e *encoder) addUnit(name, contents string) {
	e.config.Systemd.Units = append(e.config.Systemd.Units, v2.Unit{Name: name, Enabled: new(true), Contents: contents})
}

// marshal is for Ignition's types and decoded JSON, which always have a JSON form.
func marshal(config any) []byte {
	data, err := json.Marshal(config)
	if err != nil {
		panic(err)
	}
	return data
}
