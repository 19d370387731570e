package harness

import (
	"debug/buildinfo"
	"path/filepath"
	"runtime/debug"
	"slices"
)

// BinaryWithoutRaceDetector is [Binary] for a test that measures memory, which the
// race detector multiplies. If Binary has the detector, it builds one without.
func BinaryWithoutRaceDetector(t T) string {
	t.Helper()
	info, err := buildinfo.ReadFile(Binary(t))
	Must(t, err)
	if !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return Binary(t)
	}
	path := filepath.Join(t.TempDir(), "bootstream")
	_, err = runGoCommand(Root(t), "build", "-o", path, "./cmd/bootstream")
	Must(t, err)
	return path
}
