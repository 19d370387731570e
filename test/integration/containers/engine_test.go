package containers

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/bootstream/bootstream/hack/release"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	// stateDir is on the private /run.
	stateDir = "/run/bootstream"

	bootstreamImage = "bootstream:test"
	natsImage       = "nats:test"
)

const containerdConfig = `version = 2
root = "/run/bootstream/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
`

// The relative cgroup parent keeps containers within the limits that this process has.
const dockerdConfig = `{
  "containerd": "/run/containerd/containerd.sock",
  "data-root": "/run/bootstream/docker",
  "deprecated-key-path": "/run/bootstream/key.json",
  "hosts": ["unix:///run/bootstream/docker.sock"],
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "cgroup-parent": ".",
  "iptables": false,
  "ip-forward": false,
  "ip-masq": false
}`

// startEngine starts a Docker engine with both images, and points testcontainers at it alone.
func startEngine(t *testing.T) {
	t.Helper()
	root := harness.DockerRoot(t)
	t.Setenv("PATH", strings.Join([]string{root + "/usr/sbin", root + "/usr/bin", os.Getenv("PATH")}, ":"))
	// Settings in the home directory would take precedence over DOCKER_HOST.
	t.Setenv("HOME", stateDir)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "DOCKER_") || strings.HasPrefix(name, "TESTCONTAINERS_") {
			harness.Must(t, os.Unsetenv(name))
		}
	}
	t.Setenv("DOCKER_HOST", "unix://"+stateDir+"/docker.sock")
	t.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")

	harness.StartProcess(t, "containerd", root+"/usr/bin/containerd",
		"--log-level=error", "--config", writeFile(t, stateDir+"/containerd.toml", []byte(containerdConfig)))
	harness.StartProcess(t, "dockerd", root+"/usr/sbin/dockerd",
		"--log-level=error", "--config-file", writeFile(t, stateDir+"/daemon.json", []byte(dockerdConfig)))
	docker, err := client.New(client.FromEnv)
	harness.Must(t, err)
	defer docker.Close()
	harness.WaitUntil(t, "the Docker engine", func() error {
		_, err := docker.Ping(t.Context(), client.PingOptions{})
		return err
	})
	loadBootstream(t, docker)
	importNATS(t, docker)
}

func loadBootstream(t *testing.T, docker *client.Client) {
	t.Helper()
	path := filepath.Join(stateDir, "image.tar")
	harness.Must(t, release.Image{Name: bootstreamImage, Arch: runtime.GOARCH, Binary: os.Getenv(binaryVariable)}.Save(path))
	tarball, err := os.Open(path)
	harness.Must(t, err)
	defer tarball.Close()
	progress, err := docker.ImageLoad(t.Context(), tarball)
	harness.Must(t, err)
	readAll(t, progress)
}

var libraryPath = regexp.MustCompile(`/\S+`)

// importNATS makes an image of nats-server, the C library that it links, and the
// shell and tools that the official one has from Alpine: BusyBox.
func importNATS(t *testing.T, docker *client.Client) {
	t.Helper()
	server := harness.Tool(t, "nats-server")
	files := map[string]string{"/bin/nats-server": server, "/bin/busybox": harness.DockerRoot(t) + "/bin/busybox"}
	for _, library := range libraryPath.FindAllString(run(t, "sh", "-c", `ldd "$0" 2>/dev/null || true`, server), -1) {
		files[library] = library
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for name, source := range files {
		content, err := os.ReadFile(source)
		harness.Must(t, err)
		harness.Must(t, archive.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(content))}))
		_, err = archive.Write(content)
		harness.Must(t, err)
	}
	for tool := range strings.FieldsSeq("sh cat head rm sleep nc") {
		harness.Must(t, archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + tool, Linkname: "busybox"}))
	}
	harness.Must(t, archive.Close())
	progress, err := docker.ImageImport(t.Context(), client.ImageImportSource{Source: &layer, SourceName: "-"}, natsImage,
		client.ImageImportOptions{Changes: []string{"USER 65532"}})
	harness.Must(t, err)
	readAll(t, progress)
}

func readAll(t *testing.T, stream io.ReadCloser) string {
	t.Helper()
	defer stream.Close()
	text, err := io.ReadAll(stream)
	harness.Must(t, err)
	return string(text)
}

// newContainer creates a container and starts it. A failed test shows the end of its log.
func newContainer(t *testing.T, name, image string, options ...testcontainers.ContainerCustomizer) *pod {
	t.Helper()
	created, err := testcontainers.Run(t.Context(), image, append(options, testcontainers.WithName(name), testcontainers.WithNoStart(), testcontainers.WithLogger(silent{}))...)
	harness.Must(t, err)
	p := &pod{t: t, name: name, container: created}
	t.Cleanup(func() {
		if t.Failed() {
			lines := strings.Split(p.log(), "\n")
			t.Logf("end of the log of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-30):], "\n"))
		}
		harness.Must(t, created.Terminate(context.WithoutCancel(t.Context()), testcontainers.StopTimeout(0)))
	})
	p.start()
	return p
}

type silent struct{}

func (silent) Printf(string, ...any) {}
