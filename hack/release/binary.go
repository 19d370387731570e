package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Platform is a GOOS and a GOARCH.
type Platform struct{ OS, Arch string }

// ParsePlatforms reads a list like "linux/amd64,darwin/arm64".
func ParsePlatforms(list string) ([]Platform, error) {
	var platforms []Platform
	for text := range strings.SplitSeq(list, ",") {
		system, arch, _ := strings.Cut(strings.TrimSpace(text), "/")
		if system == "" || arch == "" {
			return nil, fmt.Errorf("platform %q is not like linux/amd64", text)
		}
		platforms = append(platforms, Platform{system, arch})
	}
	return platforms, nil
}

// Build compiles the checkout at root into a static binary at path.
func Build(ctx context.Context, root, version string, platform Platform, path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	_, err = goCommand(ctx, root, []string{"CGO_ENABLED=0", "GOOS=" + platform.OS, "GOARCH=" + platform.Arch},
		"build", "-trimpath", "-ldflags=-s -w -X github.com/bootstream/bootstream/internal/cli/version.releaseVersion="+version, "-o", path, "./cmd/bootstream")
	return err
}

// goCommand runs go on the root module alone, so that a release has the
// versions that `go install` gets, whatever the tests' module requires. It uses
// the toolchain that go.mod names, whose standard library `make vuln` checks.
func goCommand(ctx context.Context, root string, env []string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = root, &stderr
	cmd.Env = append(append(os.Environ(), "GOWORK=off", "GOTOOLCHAIN=auto"), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
