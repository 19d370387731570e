// Command bootstream is a Cluster API bootstrap provider for kubeadm: its
// services, and the commands that operators use beside them.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/bootstream/bootstream/internal/app"
	"github.com/bootstream/bootstream/internal/cli/output"
)

func main() {
	root := app.NewRootCommand()
	// Upstream's Deployment runs /manager with flags and no subcommand. The image links that path to this binary.
	if filepath.Base(os.Args[0]) == "manager" {
		root.SetArgs(append([]string{"run"}, os.Args[1:]...))
	}
	err := root.ExecuteContext(signals.SetupSignalHandler())
	if err == nil {
		return
	}
	if !errors.Is(err, output.ErrReported) {
		fmt.Fprintln(os.Stderr, "bootstream:", err)
	}
	os.Exit(1)
}
