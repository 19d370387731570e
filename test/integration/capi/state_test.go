package capi

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/test/integration/harness"
)

const (
	// A rollout is many of the managers' steps, each with its own delay.
	rolloutPatience = 2 * harness.DefaultTimeout
	rolloutPoll     = 500 * time.Millisecond
)

// state is a converged cluster's state.
type state struct {
	controlPlanes, workers, instances []*host
	deployment                        *clusterv1.MachineDeployment
	pool                              *clusterv1.MachinePool
	poolConfig                        *bootstrapv1.KubeadmConfig
	poolData                          *corev1.Secret
	// ever has every Machine and instance that there has been.
	ever sets.Set[string]
}

func (s *state) hosts() []*host { return slices.Concat(s.controlPlanes, s.workers, s.instances) }

func names(hosts []*host) sets.Set[string] {
	set := sets.New[string]()
	for _, h := range hosts {
		set.Insert(h.name)
	}
	return set
}

// waitForProvisioning creates the cluster, and requires that it took no more hosts than it has.
func (c *cluster) waitForProvisioning() *state {
	c.t.Helper()
	c.apply()
	return c.expectReplaced(&state{})
}

// expectReplaced waits until the given hosts are gone and the cluster is at
// rest in its shape. No other host may have gone, and none come and gone.
func (c *cluster) expectReplaced(before *state, replaced ...*host) *state {
	c.t.Helper()
	var after *state
	c.pollUntil("the cluster to come to rest", func() (err error) {
		if after, err = c.checkConverged(); err == nil && names(after.hosts()).HasAny(names(replaced).UnsortedList()...) {
			return fmt.Errorf("some of %v are still there", sets.List(names(replaced)))
		}
		return err
	})
	gone := names(before.hosts()).Union(after.ever.Difference(before.ever)).Difference(names(after.hosts()))
	if !gone.Equal(names(replaced)) {
		c.t.Fatalf("%v were replaced, expected %v", sets.List(gone), sets.List(names(replaced)))
	}
	return after
}

// pollUntil polls slowly, since a check costs the API server several lists.
func (c *cluster) pollUntil(what string, check func() error) {
	c.t.Helper()
	harness.WaitUntilWithin(c.t, rolloutPatience, what, func() error {
		err := check()
		if err == nil {
			return nil
		}
		time.Sleep(rolloutPoll)
		if _, _, trouble := c.simulatedInfrastructure.history(); trouble != nil {
			err = fmt.Errorf("%w; the infrastructure's last error was: %w", err, trouble)
		}
		return err
	})
}

// checkConverged returns the cluster's state, or why Cluster API has more to do.
func (c *cluster) checkConverged() (*state, error) {
	s := &state{}
	for _, read := range []func(*state) error{c.readControlPlane, c.readDeployment, c.readPool, c.readMachines} {
		if err := read(s); err != nil {
			return nil, err
		}
	}
	if err := c.get(clusterName+"-lock", &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
		return nil, errors.Join(errors.New("the init lock is still held"), err)
	}
	machines, hosts, _ := c.simulatedInfrastructure.history()
	s.ever = machines.Union(sets.KeySet(hosts))
	return s, nil
}

func checkRolledOut(kind string, expected int, observed bool, all, upToDate, available *int32) error {
	actual := []int{int(ptr.Deref(all, 0)), int(ptr.Deref(upToDate, 0)), int(ptr.Deref(available, 0))}
	if !observed || !slices.Equal(actual, []int{expected, expected, expected}) {
		return fmt.Errorf("the %s has %v replicas in all, up to date and available, and should have %d; its spec was observed: %t", kind, actual, expected, observed)
	}
	return nil
}

func (c *cluster) readControlPlane(*state) error {
	var list controlplanev1.KubeadmControlPlaneList
	if c.list(&list); len(list.Items) != 1 {
		return fmt.Errorf("there are %d control planes", len(list.Items))
	}
	status, generation := list.Items[0].Status, list.Items[0].Generation
	return checkRolledOut("control plane", c.ControlPlanes, status.ObservedGeneration == generation, status.Replicas, status.UpToDateReplicas, status.AvailableReplicas)
}

func (c *cluster) readDeployment(s *state) error {
	var list clusterv1.MachineDeploymentList
	if c.list(&list); len(list.Items) != 1 {
		return fmt.Errorf("there are %d MachineDeployments", len(list.Items))
	}
	// An edit that meets the removal of an old set fails in the core manager,
	// which may then leave the edit unobserved.
	var machineSets clusterv1.MachineSetList
	if c.list(&machineSets); len(machineSets.Items) != 1 {
		return fmt.Errorf("there are %d MachineSets", len(machineSets.Items))
	}
	s.deployment = &list.Items[0]
	status := s.deployment.Status
	return checkRolledOut("MachineDeployment", c.Workers, status.ObservedGeneration == s.deployment.Generation, status.Replicas, status.UpToDateReplicas, status.AvailableReplicas)
}

func (c *cluster) readPool(s *state) (err error) {
	var list clusterv1.MachinePoolList
	if c.list(&list); len(list.Items) != 1 {
		return fmt.Errorf("there are %d pools", len(list.Items))
	}
	s.pool = &list.Items[0]
	if s.poolConfig, s.poolData, err = c.readBootstrap(s.pool.Spec.Template.Spec.Bootstrap); err != nil {
		return err
	}
	if s.pool.Annotations[annotation.ConfigChecksum] != s.poolData.Annotations[annotation.ConfigChecksum] {
		return errors.New("the pool does not have its data's checksum")
	}
	_, hosts, _ := c.simulatedInfrastructure.history()
	for i := range c.Instances {
		name := instanceName(s.poolData, i)
		if hosts[name] == nil || !slices.ContainsFunc(s.pool.Status.NodeRefs, func(node corev1.ObjectReference) bool { return node.Name == name }) {
			return fmt.Errorf("the pool does not have the Node %s", name)
		}
		s.instances = append(s.instances, hosts[name])
	}
	return nil
}

func (c *cluster) readMachines(s *state) error {
	var list clusterv1.MachineList
	if c.list(&list); len(list.Items) != c.ControlPlanes+c.Workers {
		return fmt.Errorf("there are %d Machines", len(list.Items))
	}
	_, hosts, _ := c.simulatedInfrastructure.history()
	for _, machine := range list.Items {
		h := hosts[machine.Name]
		if h == nil || !meta.IsStatusConditionTrue(machine.Status.Conditions, clusterv1.MachineReadyCondition) {
			return fmt.Errorf("the Machine %s is not Ready", machine.Name)
		}
		config, data, err := c.readBootstrap(machine.Spec.Bootstrap)
		switch {
		case err != nil:
			return err
		case config.Generation != 1 || string(data.Data["value"]) != h.raw:
			c.t.Fatalf("the spec or the data of %s has changed; its config is at generation %d", h.name, config.Generation)
		case h.isControlPlane() != util.IsControlPlaneMachine(&machine):
			c.t.Fatalf("%s has the data of another role", h.name)
		case h.isControlPlane():
			s.controlPlanes = append(s.controlPlanes, h)
		default:
			s.workers = append(s.workers, h)
		}
	}
	return nil
}

// readBootstrap returns an owner's config and data, once it has its dataSecretName.
func (c *cluster) readBootstrap(bootstrap clusterv1.Bootstrap) (*bootstrapv1.KubeadmConfig, *corev1.Secret, error) {
	name, config, data := bootstrap.ConfigRef.Name, &bootstrapv1.KubeadmConfig{}, &corev1.Secret{}
	if err := c.get(name, config); err != nil {
		return nil, nil, err
	}
	if !harness.IsReady(config) || config.Status.ObservedGeneration != config.Generation {
		return nil, nil, fmt.Errorf("the config %s has the conditions %v", name, config.Status.Conditions)
	}
	if ptr.Deref(bootstrap.DataSecretName, "") != name {
		return nil, nil, fmt.Errorf("the owner of %s does not have that as its dataSecretName", name)
	}
	return config, data, c.get(name, data)
}

// expectKubelet requires that hosts booted with the given arguments.
func (c *cluster) expectKubelet(expected kubelet, hosts ...*host) {
	c.t.Helper()
	for _, h := range hosts {
		if actual := (kubelet{h.kubeletArgs["node-labels"], h.kubeletArgs["tls-cipher-suites"]}); actual != expected {
			c.t.Errorf("%s booted with %+v, expected %+v", h.name, actual, expected)
		}
	}
}

// expectAnnotated waits until the hosts' configs have an annotation.
func (c *cluster) expectAnnotated(key, value string, hosts ...*host) {
	c.t.Helper()
	for _, h := range hosts {
		c.pollUntil("the config of "+h.name+" to be annotated", func() error {
			var config bootstrapv1.KubeadmConfig
			if err := c.get(h.name, &config); err != nil || config.Annotations[key] == value {
				return err
			}
			return fmt.Errorf("its annotations are %v", config.Annotations)
		})
	}
}
