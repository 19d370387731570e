// Package release builds what `make release` writes: binaries, images and
// manifests. It needs the Go toolchain, and neither a daemon nor a registry.
package release

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/yaml"
)

// Release is one version of bootstream, to be built from a checkout.
type Release struct {
	// Root is the checkout.
	Root string
	// Version is like v0.1.0.
	Version string
	// Registry is where the image will be pushed to. It may be empty.
	Registry  string
	Platforms []Platform
}

// ImageName is what the manifests call the image.
func (r Release) ImageName() string { return path.Join(r.Registry, "bootstream") + ":" + r.Version }

// Write builds the release into dir, which must be empty or absent.
func (r Release) Write(ctx context.Context, dir string) error {
	metadata, err := r.metadata()
	if err != nil {
		return err
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	if err := r.writeManifests(ctx, dir, metadata); err != nil {
		return err
	}
	for _, platform := range r.Platforms {
		if err := r.writePlatform(ctx, dir, platform); err != nil {
			return err
		}
	}
	return writeChecksums(dir)
}

// metadata returns clusterctl's metadata.yaml, if it has the version's series.
func (r Release) metadata() ([]byte, error) {
	parsed, err := version.ParseSemantic(r.Version)
	if err != nil || !strings.HasPrefix(r.Version, "v") || parsed.BuildMetadata() != "" {
		return nil, fmt.Errorf("version %q is not like v1.2.3 or v1.2.3-rc.1", r.Version)
	}
	file := filepath.Join(r.Root, manifestsDir, "clusterctl", "metadata.yaml")
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var metadata clusterctlv1.Metadata
	if err := yaml.UnmarshalStrict(data, &metadata); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if metadata.GetReleaseSeriesForVersion(parsed) == nil {
		return nil, fmt.Errorf("%s has no release series for %s", file, r.Version)
	}
	return data, nil
}

func (r Release) writeManifests(ctx context.Context, dir string, metadata []byte) error {
	tree := filepath.Join(dir, "k8s")
	if err := CopyManifests(ctx, r.Root, tree); err != nil {
		return err
	}
	if err := r.stampImage(tree); err != nil {
		return err
	}
	plain, plainErr := Kustomize(tree)
	components, componentsErr := Kustomize(filepath.Join(tree, "clusterctl"))
	provider := filepath.Join(dir, "bootstrap-bootstream", r.Version)
	if err := errors.Join(plainErr, componentsErr, os.MkdirAll(provider, 0o755)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "bootstream.yaml"), plain, 0o644),
		os.WriteFile(filepath.Join(provider, "bootstrap-components.yaml"), components, 0o644),
		os.WriteFile(filepath.Join(provider, "metadata.yaml"), metadata, 0o644),
	)
}

// stampImage replaces the checkout's image name with the release's.
func (r Release) stampImage(tree string) error {
	registry := "${BOOTSTREAM_REGISTRY}"
	if r.Registry != "" {
		registry = "${BOOTSTREAM_REGISTRY:=" + r.Registry + "}"
	}
	replacer := strings.NewReplacer(
		"${BOOTSTREAM_REGISTRY}/bootstream:dev", registry+"/bootstream:"+r.Version,
		"bootstream:dev", r.ImageName(),
	)
	return eachFile(tree, func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(tree, name), []byte(replacer.Replace(string(content))), 0o644)
	})
}

func (r Release) writePlatform(ctx context.Context, dir string, platform Platform) error {
	binary := filepath.Join(dir, fmt.Sprintf("bootstream-%s-%s", platform.OS, platform.Arch))
	if err := Build(ctx, r.Root, r.Version, platform, binary); err != nil || platform.OS != "linux" {
		return err
	}
	return Image{Name: r.ImageName(), Arch: platform.Arch, Binary: binary}.Save(binary + ".oci.tar")
}

// writeChecksums lists every file of the release, for `sha256sum --check`.
func writeChecksums(dir string) error {
	var sums []byte
	if err := eachFile(dir, func(name string, content []byte) error {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), name)
		return nil
	}); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}

func eachFile(dir string, visit func(name string, content []byte) error) error {
	files := os.DirFS(dir)
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return visit(name, content)
	})
}
