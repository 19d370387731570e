// Command cmd is behind `make release` and `make crds`. Run it in the checkout's root.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/bootstream/bootstream/hack/release"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	r := release.Release{Root: "."}
	flag.StringVar(&r.Version, "version", "", "Version to release, such as v0.1.0.")
	flag.StringVar(&r.Registry, "registry", "", "Where the image will be pushed to, for the manifests.")
	platforms := flag.String("platforms", "", "Platforms to build for, such as linux/amd64,darwin/arm64.")
	dir := flag.String("out", "dist", "Folder to write.")
	crds := flag.Bool("crds", false, "Only put the CRDs into deploy/k8s.")
	flag.Parse()
	if *crds {
		return release.FetchCRDs(ctx, r.Root)
	}
	if r.Platforms, err = release.ParsePlatforms(*platforms); err != nil {
		return err
	}
	return r.Write(ctx, *dir)
}
