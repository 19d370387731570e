package ignition

import (
	"slices"
	"strings"

	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
)

// Users' commands and drop-ins refer to these names, so they are the kubeadm bootstrap provider's.
const (
	kubeadmUnitName = "kubeadm.service"
	scriptPath      = "/etc/kubeadm.sh"
	configPath      = "/etc/kubeadm.yml"
)

// kubeadmUnit passes the script to bash, so that it runs where /etc is mounted noexec. The script
// moves kubeadm's configuration file, so the unit runs on one boot only.
const kubeadmUnit = `[Unit]
Description=kubeadm
ConditionPathExists=` + configPath + `
After=network.target
[Service]
Type=oneshot
ExecStart=/bin/bash ` + scriptPath + `
[Install]
WantedBy=multi-user.target
`

func (e *encoder) addKubeadm() {
	if len(e.node.BootCommands) > 0 {
		e.reject(e.Spec.Child("bootCommands"), "nothing runs commands that early; use preKubeadmCommands or a unit in additionalConfig")
	}
	lines := slices.Concat([]string{"#!/bin/bash", "set -e"}, e.preamble, e.buildCommands())
	e.addUnit(kubeadmUnitName, kubeadmUnit)
	e.addText(scriptPath, 0o700, strings.Join(lines, "\n")+"\n")
	e.addText(configPath, 0o600, yamldoc.EncodeStream(e.node.Kubeadm.Config))
}

// isScript distinguishes bootstream's script from a user's file at the same path.
func isScript(text string) bool { return strings.Contains(text, " --config "+configPath+" ") }

func (e *encoder) buildCommands() []string {
	const retireConfig = "mv " + configPath + " /tmp/"
	kubeadm := e.node.Kubeadm.Command(configPath)
	if e.node.FailFast {
		// With set -e the shell ends before the next check, and a command may have replaced the EXIT trap.
		// ERR also fires under set +e, where the user has chosen to go on.
		const onError = "trap 'bootstream_status=$?; case $- in *e*) " + plan.FailFastEnd + " $bootstream_status ;; esac' ERR"
		return append([]string{onError}, e.node.FailFastCommands(kubeadm+" && "+retireConfig)...)
	}
	// The empty lines end a command whose last character is a backslash.
	own := []string{"", kubeadm, "mkdir -p " + plan.StatusDir + " && " + plan.ReportSuccess, retireConfig, ""}
	return slices.Concat([]string{""}, e.node.PreCommands, own, e.node.PostCommands)
}
