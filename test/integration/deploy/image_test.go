package deploy_test

import (
	"crypto/x509"
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/bootstream/bootstream/test/integration/harness"
)

// testImage reads the tarball as an OCI layout, and runs what is in its layer.
func testImage(t *testing.T, binary string) {
	layout, root := t.TempDir(), t.TempDir()
	run(t, nil, "tar", "-xf", binary+".oci.tar", "-C", layout)
	blob := func(descriptor oci.Descriptor) string {
		path := filepath.Join(layout, "blobs", "sha256", descriptor.Digest.Encoded())
		if content := readFile(t, path); digest.FromString(content) != descriptor.Digest || int64(len(content)) != descriptor.Size {
			t.Errorf("%s does not match its descriptor", path)
		}
		return path
	}
	index := decode[oci.Index](t, filepath.Join(layout, oci.ImageIndexFile))
	manifest := decode[oci.Manifest](t, blob(index.Manifests[0]))
	config := decode[oci.Image](t, blob(manifest.Config)).Config
	if config.User != "65532:65532" || !slices.Equal(config.Entrypoint, []string{"/bootstream"}) {
		t.Errorf("the image runs %s as %q", config.Entrypoint, config.User)
	}

	run(t, nil, "tar", "-xf", blob(manifest.Layers[0]), "-C", root)
	if readFile(t, root, "bootstream") != readFile(t, binary) {
		t.Error("the image has another binary than the release")
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(readFile(t, root, "etc/ssl/certs/ca-certificates.crt"))) {
		t.Error("the image has no public roots")
	}

	// The command and arguments of upstream's Deployment.
	s := harness.Shared(t).Sandbox(t)
	launch(t, s, filepath.Join(root, "manager"), "--leader-elect", "--insecure-diagnostics=false", "--bootstrap-token-ttl=15m",
		"--feature-gates=MachinePool=true,KubeadmBootstrapFormatIgnition=false,PriorityQueue=true,ReconcilerRateLimiting=true")
	mustJoin(t, s, s.Cluster(initialized))
}

func decode[T any](t *testing.T, path string) (document T) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(readFile(t, path)), &document))
	return document
}
