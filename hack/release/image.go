package release

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/distribution/reference"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// nonRoot is the user and group that the manifests run the image as.
const nonRoot = 65532

// Image is a container image of one static Linux binary, which is its entrypoint.
// It has no shell. The same binary always gives the same bytes.
type Image struct {
	// Name is like bootstream:v0.1.0.
	Name string
	// Arch is the binary's GOARCH.
	Arch string
	// Binary is the path of what [Build] made.
	Binary string
}

// Save writes the image as a tarball that is both an OCI layout and what `docker load` reads.
func (i Image) Save(file string) error {
	name, err := reference.ParseNormalizedNamed(i.Name)
	if err != nil {
		return fmt.Errorf("image name %q: %w", i.Name, err)
	}
	layer, err := i.layer()
	if err != nil {
		return err
	}
	var layout archive
	layout.directory("blobs", 0o755, 0)
	layout.directory("blobs/sha256", 0o755, 0)
	// Whatever pushes the image compresses the layer.
	content := layout.blob(oci.MediaTypeImageLayer, layer)
	config := layout.blob(oci.MediaTypeImageConfig, layout.json(i.config(content.Digest)))
	manifest := layout.blob(oci.MediaTypeImageManifest, layout.json(oci.Manifest{
		SchemaVersion: 2, MediaType: oci.MediaTypeImageManifest,
		Config: config, Layers: []oci.Descriptor{content},
	}))
	manifest.Platform = &oci.Platform{OS: "linux", Architecture: i.Arch}
	// containerd imports the image under this name, and the kubelet asks for it in full.
	manifest.Annotations = map[string]string{"io.containerd.image.name": name.String(), oci.AnnotationRefName: i.tag()}

	layout.file(oci.ImageLayoutFile, 0o644, layout.json(oci.ImageLayout{Version: oci.ImageLayoutVersion}))
	layout.file(oci.ImageIndexFile, 0o644, layout.json(oci.Index{
		SchemaVersion: 2, MediaType: oci.MediaTypeImageIndex, Manifests: []oci.Descriptor{manifest},
	}))
	layout.file("manifest.json", 0o644, layout.json([]dockerManifest{{
		Config: blobPath(config), RepoTags: []string{i.Name}, Layers: []string{blobPath(content)},
	}}))
	tarball, err := layout.close()
	if err != nil {
		return err
	}
	return os.WriteFile(file, tarball, 0o644)
}

type dockerManifest struct {
	Config           string
	RepoTags, Layers []string
}

func (i Image) tag() string { return i.Name[strings.LastIndex(i.Name, ":")+1:] }

func (i Image) config(layer digest.Digest) oci.Image {
	return oci.Image{
		OS: "linux", Architecture: i.Arch,
		RootFS: oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{layer}},
		Config: oci.ImageConfig{
			User:       fmt.Sprintf("%d:%d", nonRoot, nonRoot),
			Entrypoint: []string{"/bootstream"},
			// `bootstream run` keeps its event log under this.
			Env:    []string{"XDG_STATE_HOME=/var/lib"},
			Labels: map[string]string{oci.AnnotationTitle: "bootstream", oci.AnnotationVersion: i.tag()},
		},
	}
}

func (i Image) layer() ([]byte, error) {
	binary, err := os.ReadFile(i.Binary)
	if err != nil {
		return nil, err
	}
	var root archive
	root.file("bootstream", 0o755, binary)
	// The command of upstream's Deployment. Under that name the binary is `bootstream run`.
	root.add(&tar.Header{Typeflag: tar.TypeSymlink, Name: "manager", Linkname: "bootstream", Mode: 0o777}, nil)
	for _, name := range []string{"etc", "etc/ssl", "etc/ssl/certs", "var", "var/lib"} {
		root.directory(name, 0o755, 0)
	}
	root.file("etc/ssl/certs/ca-certificates.crt", 0o644, publicRoots())
	root.directory("var/lib/bootstream", 0o700, nonRoot)
	root.directory("tmp", 0o1777, 0)
	return root.close()
}

// publicRoots are for a kubeconfig that names no CA, and for a trace collector.
func publicRoots() []byte {
	var roots []byte
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

// archive is a tarball in memory. Its errors are kept for close.
type archive struct {
	buffer bytes.Buffer
	writer *tar.Writer
	err    error
}

func (a *archive) add(header *tar.Header, content []byte) {
	if a.writer == nil {
		a.writer = tar.NewWriter(&a.buffer)
	}
	header.Size = int64(len(content))
	headerErr := a.writer.WriteHeader(header)
	_, contentErr := a.writer.Write(content)
	a.err = errors.Join(a.err, headerErr, contentErr)
}

func (a *archive) file(name string, mode int64, content []byte) {
	a.add(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode}, content)
}

func (a *archive) directory(name string, mode int64, owner int) {
	a.add(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: mode, Uid: owner, Gid: owner}, nil)
}

func (a *archive) blob(mediaType string, content []byte) oci.Descriptor {
	descriptor := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(content), Size: int64(len(content))}
	a.file(blobPath(descriptor), 0o644, content)
	return descriptor
}

func (a *archive) json(document any) []byte {
	data, err := json.Marshal(document)
	a.err = errors.Join(a.err, err)
	return data
}

func (a *archive) close() ([]byte, error) {
	err := errors.Join(a.err, a.writer.Close())
	return a.buffer.Bytes(), err
}

func blobPath(descriptor oci.Descriptor) string {
	return path.Join(oci.ImageBlobsDir, descriptor.Digest.Algorithm().String(), descriptor.Digest.Encoded())
}
