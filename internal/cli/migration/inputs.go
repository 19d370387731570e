package migration

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/snapshot"
	"github.com/bootstream/bootstream/internal/payload"
)

// Inputs are the objects that a payload depends on in addition to its config, owner and Cluster.
type Inputs struct {
	Sources payload.Sources
	// Objects are the sources and, if the payload depends on its version, the control plane.
	Objects map[Ref]metav1.Object
}

// ReadInputs reads what the config's payload needs in a role, and completes the
// snapshot with the control plane's version. The config must be in use.
func (m *ConfigInfo) ReadInputs(ctx context.Context, role payload.Role) (Inputs, error) {
	inputs := Inputs{Sources: payload.Sources{}, Objects: map[Ref]metav1.Object{}}
	in, _ := m.Input()
	for _, name := range payload.References(role, in.Spec, in.Options, m.Cluster.Name) {
		source, err := m.reader.getSource(ctx, m.Config.Namespace, name)
		if err != nil {
			return inputs, err
		}
		if source.Object != nil {
			inputs.Sources[name] = source.data
			inputs.Objects[RefTo(string(name.Kind), source)] = source
		}
	}
	if !m.Cluster.HasControlPlaneProvider || !payload.NeedsControlPlaneVersion(in.Spec, in.Options) {
		return inputs, nil
	}
	controlPlane, err := m.getControlPlane(ctx)
	if controlPlane == nil {
		ref := m.ClusterObject.Spec.ControlPlaneRef
		m.ControlPlaneUnreadable = conditions.NewCause(conditions.WaitingForControlPlane, "The control plane, %s %s, does not exist", ref.Kind, ref.Name)
		return inputs, err
	}
	m.Cluster.ControlPlaneVersion = owner.Read(controlPlane).Version
	inputs.Objects[RefTo(controlPlane.GetKind(), controlPlane)] = controlPlane
	return inputs, nil
}

// ReadKubeconfig sets the snapshot's Kubeconfig, and returns its Secret unless it has a Problem.
func (m *ConfigInfo) ReadKubeconfig(ctx context.Context) (secret *corev1.Secret, failure error) {
	kamajiKey := func() (string, conditions.Cause) {
		controlPlane, err := m.getControlPlane(ctx)
		if failure = errors.Join(failure, err); controlPlane == nil {
			return "", conditions.Cause{}
		}
		return snapshot.KamajiKey(controlPlane.GetAnnotations()), conditions.Cause{}
	}
	m.Kubeconfig = snapshot.NewKubeconfigChoice(m.ClusterObject).Resolve(kamajiKey, func(name string) snapshot.Version {
		source, err := m.reader.getSource(ctx, m.Config.Namespace, payload.Source{Kind: payload.Secret, Name: name})
		failure = errors.Join(failure, err)
		if secret, _ = source.Object.(*corev1.Secret); secret == nil {
			return snapshot.Version{}
		}
		return snapshot.GetVersion(secret)
	})
	return secret, failure
}

func (m *ConfigInfo) getControlPlane(ctx context.Context) (*unstructured.Unstructured, error) {
	ref := m.ClusterObject.Spec.ControlPlaneRef
	return m.reader.getReferencedObject(ctx, schema.GroupKind{Group: ref.APIGroup, Kind: ref.Kind}, m.key(ref.Name))
}
