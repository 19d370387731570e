package offline

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/bootstream/bootstream/internal/cli/manifest"
	"github.com/bootstream/bootstream/internal/payload"
)

var rolesByFlag = map[string]payload.Role{
	"":                   "",
	"init":               payload.Init,
	"control-plane-join": payload.ControlPlaneJoin,
	"worker":             payload.WorkerJoin,
}

// Flags are the flags that `bootstream render` and `bootstream check` share.
type Flags struct {
	Defaults Defaults
	// Output is "text" or "json".
	Output string
	role   string
}

// AddTo adds the flags and their validation to command.
func (f *Flags) AddTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&f.Output, "output", "o", "text", "text or json")
	flags.StringVar(&f.role, "role", "", "init, control-plane-join or worker, where the files leave that open")
	flags.StringVar(&f.Defaults.KubernetesVersion, "kubernetes-version", "", "The version, where the files give none")
	flags.StringVar(&f.Defaults.ClusterName, "cluster-name", "", "The Cluster's name, where the files give none")
	flags.StringVar(&f.Defaults.Endpoint, "endpoint", "", "The control plane's host:port, where the files give none")
	command.PreRunE = func(*cobra.Command, []string) error { return f.complete() }
}

func (f *Flags) complete() error {
	var known bool
	if f.Defaults.Role, known = rolesByFlag[f.role]; !known {
		return errors.New("--role must be init, control-plane-join or worker")
	}
	if f.Output != "text" && f.Output != "json" {
		return errors.New("--output must be text or json")
	}
	if _, _, err := net.SplitHostPort(f.Defaults.Endpoint); f.Defaults.Endpoint != "" && err != nil {
		return fmt.Errorf("--endpoint must be host:port: %w", err)
	}
	return nil
}

// softMemoryLimit makes the garbage collector run before the heap has doubled, which
// would take an input at manifest.MaxValues past the documented 600 MiB.
const softMemoryLimit = 400 << 20

// ReadManifests reads the files, or standard input if there are none.
func ReadManifests(command *cobra.Command, files []string) ([]*manifest.Object, []manifest.FileError, error) {
	// There is nothing to drain, so the first signal may end the process.
	signal.Reset()
	if len(files) == 0 && term.IsTerminal(int(os.Stdin.Fd())) {
		return nil, nil, errors.New("name some files, or pipe manifests in")
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	objects, failures := manifest.ReadFiles(files, command.InOrStdin())
	return objects, failures, nil
}
