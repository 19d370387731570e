package plan

import (
	"fmt"
	"slices"
	"strings"
)

// The files by which a node reports the outcome.
const (
	StatusDir   = "/run/cluster-api"
	SuccessFile = StatusDir + "/bootstrap-success.complete"
	FailureFile = StatusDir + "/bootstrap-failure"
)

// ReportSuccess works in both sh and Windows' cmd.
const ReportSuccess = "echo success > " + SuccessFile

// Command returns the kubeadm command line for a configuration file at path.
func (k Kubeadm) Command(path string) string {
	verb := "join"
	if k.Init {
		verb = "init"
	}
	command := "kubeadm " + verb + " --config " + path + " "
	if k.Verbosity != nil {
		command += fmt.Sprintf("--v %d", *k.Verbosity)
	}
	return command
}

// failFastPrelude defines the shell functions of FailFastCommands. The trap
// covers a command that ends the shell itself; the explicit check covers one
// that replaces the trap, and the failures that `set -e` ignores.
const failFastPrelude = `bootstream_end() {
  [ -z "${bootstream_ended-}" ] || return 0
  bootstream_ended=1
  mkdir -p ` + StatusDir + `
  case "$1:$bootstream_step" in
  0:post* | 0:done) ` + ReportSuccess + ` ;;
  *) printf 'step=%s\nexit_code=%s\n' "$bootstream_step" "$1" > ` + FailureFile + ` ;;
  esac
  exit "$1"
}
bootstream_next() {
  [ "$1" -eq 0 ] || bootstream_end "$1"
  bootstream_step=$2
}
trap '` + FailFastEnd + ` $?' EXIT`

// FailFastEnd is a shell function for traps: given a status, it reports the outcome and ends the script.
const FailFastEnd = "bootstream_end"

// FailFastCommands returns lines for one POSIX shell that run the node's
// commands around kubeadm, stop at the first failure and report the outcome.
// Users' commands stay lines of their own, so they share variables and a
// working directory as they do without fail-fast.
func (n *Node) FailFastCommands(kubeadm string) []string {
	lines := []string{failFastPrelude}
	step := func(name, command string) {
		lines = append(lines, "bootstream_next $? '"+name+"'", command)
	}
	for i, command := range n.PreCommands {
		step(fmt.Sprintf("preKubeadmCommands[%d]", i), command)
	}
	step("kubeadm", kubeadm)
	for i, command := range n.PostCommands {
		step(fmt.Sprintf("postKubeadmCommands[%d]", i), command)
	}
	step("done", "bootstream_end 0")
	return lines
}

const (
	kubeadmFunction      = "bootstream_kubeadm"
	kubeadmFunctionStart = kubeadmFunction + "() { "
	kubeadmFunctionEnd   = "; }"
)

// BuildFailFastEntry returns FailFastCommands for a single runcmd entry. The
// Docker provider adds flags to the first "kubeadm init" or "kubeadm join" of an
// entry, so if a pre command has those words, kubeadm is defined as a function before it.
func (n *Node) BuildFailFastEntry(kubeadm string) []string {
	verb, _, _ := strings.Cut(kubeadm, " --")
	if !slices.ContainsFunc(n.PreCommands, func(command string) bool { return strings.Contains(command, verb) }) {
		return n.FailFastCommands(kubeadm)
	}
	return append([]string{kubeadmFunctionStart + kubeadm + kubeadmFunctionEnd}, n.FailFastCommands(kubeadmFunction)...)
}

// NormalizeFailFast returns the script of FailFastCommands, given the runcmd
// entries of this release or of one that wrote an entry for each line.
func NormalizeFailFast(entries []string) (script string, isFailFast bool) {
	script = strings.Join(entries, "\n")
	if rest, found := strings.CutPrefix(script, kubeadmFunctionStart); found {
		kubeadm, rest, _ := strings.Cut(rest, kubeadmFunctionEnd+"\n")
		script = strings.Replace(rest, "'kubeadm'\n"+kubeadmFunction+"\n", "'kubeadm'\n"+kubeadm+"\n", 1)
	}
	return script, strings.HasPrefix(script, failFastPrelude)
}
