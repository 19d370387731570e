package schedules_test

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/test/integration/checker"
	"github.com/bootstream/bootstream/test/integration/harness"
)

// clusterState is a schedule's cluster, as users and Cluster API's core change it.
type clusterState struct {
	sandbox *harness.Sandbox
	cluster *harness.Cluster
	// nodes has those whose owners exist, by their configs' names.
	nodes map[string]*harness.Node
	// source is the Secret that files are read from, if any is.
	source *corev1.Secret
	edits  int
	// undo ends each pause.
	undo map[string]func()
	limits
	// pendingChecks has a check for each change, of whether the checker has seen it.
	pendingChecks []func() bool
}

// grace is ample, since nothing here promises to be on time: a schedule shares its machine with hundreds.
const grace = harness.DefaultTimeout

func (s *schedule) setUp() {
	s.clusterState = clusterState{sandbox: s.Sandbox(s), nodes: map[string]*harness.Node{}, undo: map[string]func(){}, limits: newLimits()}
	s.testEnv.mu.Lock()
	s.schedulesByNamespace[s.sandbox.Namespace] = s
	s.testEnv.mu.Unlock()
	s.checker.SetTiming(s.sandbox.Namespace, checker.Timing{TTL: s.ttl, Overlap: 2 * s.ttl, Grace: grace})

	// Credentials would cost each writer a TLS handshake. The testEnv's connection has them.
	user := s.sandbox.WorkloadUser.Config
	user.CAData, user.CertData, user.KeyData, user.BearerToken = nil, nil, nil, "unused"
	s.cluster = s.sandbox.Cluster(harness.ClusterOptions{Name: "cluster", Initialized: s.initialized, NoCertificates: true})
	if s.initialized {
		ca := s.certificates.GetByPurpose(secret.ClusterCA).AsSecret(client.ObjectKeyFromObject(s.cluster), metav1.OwnerReference{})
		ca.OwnerReferences = nil
		s.sandbox.Create(ca)
	}
	s.trackChanges(s.cluster.Cluster)
	s.startPipeline()
}

func (s *schedule) trackChanges(objects ...client.Object) {
	for _, object := range objects {
		written := &metav1.PartialObjectMetadata{UID: object.GetUID(), ResourceVersion: object.GetResourceVersion()}
		s.pendingChecks = append(s.pendingChecks, func() bool { return s.checker.HasObserved(written) })
	}
}

func (s *schedule) remove(from *harness.APIServer, object client.Object) {
	harness.Must(s, client.IgnoreNotFound(from.Client.Delete(s.ctx, object)))
	s.pendingChecks = append(s.pendingChecks, func() bool { return s.checker.HasObservedDeletion(object) })
}

func (s *schedule) checkChangesObserved() error {
	if s.pendingChecks = slices.DeleteFunc(s.pendingChecks, func(saw func() bool) bool { return saw() }); len(s.pendingChecks) > 0 {
		return errNotYet
	}
	return nil
}

// resume ends every pause.
func (s *schedule) resume() {
	for _, undo := range s.undo {
		undo()
	}
	s.waitFor("the checker to see the last step", s.checkChangesObserved)
}

func (s *schedule) stamp(input string) string {
	s.edits++
	return checker.Stamp(input, s.edits)
}

// trait modifies a node's options.
type trait func(*schedule, *harness.NodeOptions)

func withFile(s *schedule, o *harness.NodeOptions) {
	if s.source == nil {
		s.source = &corev1.Secret{Name: "source", Data: map[string][]byte{"file": []byte(s.stamp("file"))}}
		s.sandbox.Create(s.source)
		s.trackChanges(s.source)
	}
	o.Spec.Files = []bootstrapv1.File{{
		Path: "/etc/example", ContentFrom: bootstrapv1.FileSource{Secret: bootstrapv1.SecretFileSource{Name: "source", Key: "file"}},
	}}
}

func withScrubbing(_ *schedule, o *harness.NodeOptions) {
	o.Annotations = map[string]string{"bootstream.cluster.x-k8s.io/scrub-after-join": "true"}
}

// withoutToken joins by a kubeconfig that the node's image has.
func withoutToken(_ *schedule, o *harness.NodeOptions) {
	o.Spec.JoinConfiguration.Discovery.File.KubeConfigPath = "/etc/discovery.conf"
}

// withNameConflict creates a foreign Secret with the config's name.
func withNameConflict(s *schedule, o *harness.NodeOptions) {
	foreign := &corev1.Secret{Name: o.Name, Data: map[string][]byte{"value": []byte("theirs")}}
	s.sandbox.Create(foreign)
	s.trackChanges(foreign)
}

func add(role harness.Role, name string, traits ...trait) step {
	return step{name: "add " + name, do: func(s *schedule) {
		options := harness.NodeOptions{Name: name}
		options.Spec.PreKubeadmCommands = []string{s.stamp("spec")}
		if role == harness.ControlPlane {
			// RSA keys would take most of the run's time.
			options.Spec.ClusterConfiguration.EncryptionAlgorithm = bootstrapv1.EncryptionAlgorithmECDSAP256
		}
		for _, trait := range traits {
			trait(s, &options)
		}
		n := s.cluster.Node(role, options)
		s.nodes[name] = n
		s.trackChanges(n.Owner(), n.Config)
	}}
}

// wait sleeps for ttls times the token TTL.
func wait(ttls float64) step {
	return step{name: "time passes", do: func(s *schedule) {
		s.runWhileIdle(func() { time.Sleep(time.Duration(ttls * float64(s.ttl))) })
	}}
}
