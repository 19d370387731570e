package release

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

const (
	manifestsDir = "deploy/k8s"
	// crdsDir is where, under manifestsDir, the kustomizations expect Cluster API's CRDs.
	crdsDir = "base/crds/cluster-api"
)

// CopyManifests copies deploy/k8s to dir, with the CRDs that it needs.
func CopyManifests(ctx context.Context, root, dir string) error {
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(root, manifestsDir))); err != nil {
		return err
	}
	return copyCRDs(ctx, root, dir)
}

// FetchCRDs puts the CRDs into the checkout's own deploy/k8s, where git ignores them.
func FetchCRDs(ctx context.Context, root string) error {
	return copyCRDs(ctx, root, filepath.Join(root, manifestsDir))
}

func copyCRDs(ctx context.Context, root, tree string) error {
	// Listing a package, unlike listing its module, downloads it.
	module, err := goCommand(ctx, root, nil, "list", "-f", "{{.Module.Dir}}", "sigs.k8s.io/cluster-api/feature")
	if err != nil {
		return err
	}
	target := filepath.Join(tree, crdsDir)
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	return os.CopyFS(target, os.DirFS(filepath.Join(module, "bootstrap/kubeadm/config/crd/bases")))
}

// Kustomize does what `kubectl kustomize dir` does.
func Kustomize(dir string) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	// The namespace and the CRDs go first, and the webhooks last.
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", dir, err)
	}
	return resources.AsYaml()
}
