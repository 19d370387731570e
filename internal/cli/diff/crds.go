package diff

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/version"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/migration"
)

var (
	crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	// ownCRDs are replaced by bootstream's, whose webhook converts them.
	ownCRDs  = []string{"kubeadmconfigs.bootstrap.cluster.x-k8s.io", "kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io"}
	coreCRDs = []string{"clusters.cluster.x-k8s.io", "machines.cluster.x-k8s.io"}

	supportedVersion = bootstrapv1.GroupVersion.Version
	convertible      = []string{"v1beta1", supportedVersion}
)

// checkCRDs also reports whether their objects can be read at all.
func checkCRDs(ctx context.Context, c client.Reader) (findings migration.Findings, readable bool, err error) {
	readable = true
	for _, name := range slices.Concat(ownCRDs, coreCRDs) {
		ref := migration.Ref{Kind: crdKind.Kind, Name: name}
		switch crd, err := getCRD(ctx, c, name); {
		case apierrors.IsForbidden(err):
			findings.Add(migration.Warning, ref, "you may not get it, so its versions were not checked")
		case apierrors.IsNotFound(err):
			findings.Add(migration.Blocker, ref, "it is not installed: is this the management cluster?")
			readable = false
		case err != nil:
			return nil, false, fmt.Errorf("getting %s: %w", ref, err)
		case !apihelpers.HasServedCRDVersion(crd, supportedVersion):
			findings.Add(migration.Blocker, ref, "it does not serve %s, which bootstream needs: match Cluster API's version to this release's first", supportedVersion)
			readable = false
		case slices.Contains(ownCRDs, name):
			findings = append(findings, checkVersions(ref, crd)...)
		}
	}
	return findings, readable, nil
}

func checkVersions(ref migration.Ref, crd *apiextensionsv1.CustomResourceDefinition) migration.Findings {
	var findings migration.Findings
	for _, v := range crd.Spec.Versions {
		switch {
		case slices.Contains(convertible, v.Name):
		case version.CompareKubeAwareVersionStrings(v.Name, supportedVersion) > 0:
			findings.Add(migration.Blocker, ref, "it has the version %s, which this release of bootstream does not know: use a newer release", v.Name)
		case v.Served || apihelpers.IsStoredVersion(crd, v.Name):
			findings.Add(migration.Blocker, ref, "it serves or stores %s, which bootstream cannot convert: upgrade Cluster API first", v.Name)
		}
	}
	return findings
}

func getCRD(ctx context.Context, c client.Reader, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	object, crd := &unstructured.Unstructured{}, &apiextensionsv1.CustomResourceDefinition{}
	object.SetGroupVersionKind(crdKind)
	if err := c.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
		return nil, err
	}
	return crd, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd)
}
