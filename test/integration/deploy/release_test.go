package deploy_test

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/bootstream/bootstream/hack/release"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const version = "v0.1.7"

func TestARelease(t *testing.T) {
	if runtime.GOOS != "linux" {
		harness.Skip(t, "runs a Linux binary")
	}
	t.Parallel()
	dist := t.TempDir()
	r := release.Release{Root: harness.Root(t), Version: version, Platforms: []release.Platform{{OS: "linux", Arch: runtime.GOARCH}}}
	harness.Must(t, r.Write(t.Context(), dist))
	name := "bootstream-linux-" + runtime.GOARCH
	binary := filepath.Join(dist, name)

	t.Run("has checksums", func(t *testing.T) {
		out := run(t, nil, "sh", "-c", `cd "$0" && sha256sum --check SHA256SUMS`, dist)
		harness.MustContain(t, out, name+": OK", name+".oci.tar: OK", "bootstream.yaml: OK", "bootstrap-bootstream/"+version+"/metadata.yaml: OK")
	})
	t.Run("has a static binary that works", func(t *testing.T) {
		file, err := elf.Open(binary)
		harness.Must(t, err)
		defer file.Close()
		if slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
			t.Error("it needs a dynamic loader")
		}
		harness.MustContain(t, run(t, nil, binary, "version"), "bootstream "+version+"\n", "Cluster API: v1.14.2, contract v1beta2\n")
		mustRenderAndRun(t, binary)
	})
	t.Run("has an image of that binary", func(t *testing.T) { testImage(t, binary) })
	t.Run("has plain manifests that name that image", func(t *testing.T) {
		text := readFile(t, dist, "bootstream.yaml")
		if strings.Count(text, "image: bootstream:"+version+"\n") != 4 || strings.Contains(text, "${") {
			t.Error("bootstream.yaml must name the image four times, and have no variable")
		}
	})
	t.Run("is a clusterctl provider", func(t *testing.T) { testClusterctl(t, dist) })
}

func TestAReleaseIsRefusedBeforeAnythingIsBuilt(t *testing.T) {
	t.Parallel()
	for version, expected := range map[string]string{
		"0.1.0":        "is not like v1.2.3",
		"v0.1":         "is not like v1.2.3",
		"v0.1.0+build": "is not like v1.2.3",
		"v9.9.0":       "has no release series for v9.9.0",
		"v0.1.0":       "is not empty",
	} {
		dir := filepath.Dir(writeFile(t, filepath.Join(t.TempDir(), "other"), ""))
		if err := (release.Release{Root: harness.Root(t), Version: version}).Write(t.Context(), dir); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s gave %v, expected %q", version, err, expected)
		}
	}
}

func TestGoInstallNeedsOnlyTheRepository(t *testing.T) {
	t.Parallel()
	const module = "github.com/bootstream/bootstream"
	repository, bin := t.TempDir(), t.TempDir()
	// A commit of the work tree, so that what is tested is what is about to be committed.
	git := func(args ...string) string {
		return run(t, []string{"GIT_DIR=" + repository, "GIT_CONFIG_GLOBAL=/dev/null"}, "git", append([]string{
			"-C", harness.Root(t), "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	git("init", "--quiet", "--bare")
	git("--work-tree=.", "add", "--all")
	git("--work-tree=.", "commit", "--quiet", "--message=Test")
	commit := strings.TrimSpace(git("rev-parse", "HEAD"))
	t.Cleanup(func() { stripCommit(t, module, commit) })

	run(t, []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_ALLOW_PROTOCOL=file", "GOPRIVATE=" + module, "GONOPROXY=" + module, "GOBIN=" + bin, "GOWORK=off",
		// The release's flags, to share its build cache.
		"CGO_ENABLED=0",
	}, "go", "install", "-trimpath", "-ldflags=-s -w", module+"/cmd/bootstream@"+commit)

	binary := filepath.Join(bin, "bootstream")
	harness.MustContain(t, run(t, nil, binary, "version"), "-"+commit[:12]+"\n")
	mustRenderAndRun(t, binary)
}

// stripCommit takes the test's own version of the module out of the module cache.
func stripCommit(t *testing.T, module, commit string) {
	cache := strings.TrimSpace(run(t, nil, "go", "env", "GOMODCACHE"))
	for _, pattern := range []string{module + "@*", "cache/download/" + module + "/@v/*"} {
		paths, err := filepath.Glob(filepath.Join(cache, pattern+commit[:12]+"*"))
		harness.Must(t, err)
		for _, path := range paths {
			run(t, nil, "chmod", "-R", "u+w", path)
			harness.Must(t, os.RemoveAll(path))
		}
	}
}

func mustRenderAndRun(t *testing.T, binary string) {
	t.Helper()
	example := writeFile(t, filepath.Join(t.TempDir(), "cluster.yaml"), readFile(t, harness.Root(t), "examples", "cluster.yaml"))
	harness.MustContain(t, run(t, nil, binary, "render", example, "--name=example-workers"), "#cloud-config", "kubeadm join")

	s := harness.Shared(t).Sandbox(t)
	p := launch(t, s, binary, "run")
	mustJoin(t, s, s.Cluster(initialized))
	p.Stop()
}
