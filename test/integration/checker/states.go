package checker

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/bootstream/bootstream/test/integration/harness"
)

const prefix = "bootstream.cluster.x-k8s.io/"

// Stamp returns a word that marks the nth edit of one input, whose name is in
// lower-case letters. Put it in a config's preKubeadmCommands, or in a Secret
// that one of its files is read from. It is how the checker tells old data from new.
func Stamp(input string, n int) string { return fmt.Sprintf("stamp-%s-%d", input, n) }

var (
	stampPattern = regexp.MustCompile(`stamp-([a-z]+)-(\d+)`)
	tokenPattern = regexp.MustCompile(`\.[a-z0-9]{16}\b`)
)

// stamps has the number of each input's edit.
type stamps map[string]int

func parseStamps(texts ...string) stamps {
	found := stamps{}
	for _, text := range texts {
		for _, match := range stampPattern.FindAllStringSubmatch(text, -1) {
			found[match[1]], _ = strconv.Atoi(match[2])
		}
	}
	return found
}

type cluster struct{ initialized, paused bool }

func readCluster(c *clusterv1.Cluster) cluster {
	return cluster{
		initialized: meta.IsStatusConditionTrue(c.Status.Conditions, clusterv1.ClusterControlPlaneInitializedCondition),
		paused:      ptr.Deref(c.Spec.Paused, false),
	}
}

// owner is a Machine or a pool.
type owner struct {
	config, checksum               string
	controlPlane, joined, deleting bool
}

func readMachine(m *clusterv1.Machine) owner {
	return owner{
		config: m.Spec.Bootstrap.ConfigRef.Name, controlPlane: metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel),
		joined: m.Status.NodeRef.IsDefined(), deleting: m.DeletionTimestamp != nil,
	}
}

func readPool(p *clusterv1.MachinePool) owner {
	return owner{
		config: p.Spec.Template.Spec.Bootstrap.ConfigRef.Name, checksum: p.Annotations[prefix+"config-checksum"],
		deleting: p.DeletionTimestamp != nil,
	}
}

type config struct {
	cluster string
	owner   metav1.OwnerReference
	stamps  stamps
	// sources are the Secrets that its files are read from.
	sources        []string
	paused, scrubs bool
	// revocation is the request of `bootstream rotate --revoke`, if that is the latest.
	revocation string

	// hasData is what Cluster API's core acts on.
	hasData, ready, showsToken bool
	blockedBy, message         string
	// hasStatus is true once a provider has written any condition.
	hasStatus bool
}

func readConfig(k *bootstrapv1.KubeadmConfig) config {
	c := config{
		cluster: k.Labels[clusterv1.ClusterNameLabel], owner: ptr.Deref(metav1.GetControllerOf(k), metav1.OwnerReference{}),
		stamps:  parseStamps(k.Spec.PreKubeadmCommands...),
		paused:  metav1.HasAnnotation(k.ObjectMeta, clusterv1.PausedAnnotation),
		scrubs:  k.Annotations[prefix+"scrub-after-join"] == "true",
		hasData: ptr.Deref(k.Status.Initialization.DataSecretCreated, false), ready: harness.IsReady(k),

		hasStatus: len(k.Status.Conditions) > 0,
	}
	if request := k.Annotations[prefix+"rotate"]; strings.HasSuffix(request, ",revoke") {
		c.revocation = request
	}
	for _, file := range k.Spec.Files {
		if name := file.ContentFrom.Secret.Name; name != "" {
			c.sources = append(c.sources, name)
		}
	}
	for _, condition := range k.Status.Conditions {
		c.showsToken = c.showsToken || tokenPattern.MatchString(condition.Message)
		if condition.Type == "Blocked" {
			c.blockedBy, c.message = condition.Reason, condition.Message
		}
	}
	return c
}

// secret is a Secret on the management server.
type secret struct {
	// config is the UID of the KubeadmConfig that controls it, if one does.
	config   types.UID
	foreign  bool
	digest   [sha256.Size]byte
	stamps   stamps
	token    string
	init     bool
	checksum string
	// inputsDigest is the digest of the data without its token.
	inputsDigest [sha256.Size]byte
}

func readSecret(s *corev1.Secret) secret {
	state := secret{foreign: s.Type != clusterv1.ClusterSecretType, checksum: s.Annotations[prefix+"config-checksum"]}
	if controller := metav1.GetControllerOf(s); controller != nil && controller.Kind == "KubeadmConfig" && controller.Name == s.Name {
		state.config = controller.UID
	} else if controller != nil {
		state.foreign = true
	}
	var texts []string
	for _, value := range s.Data {
		texts = append(texts, string(value))
	}
	state.stamps = parseStamps(texts...)
	if data := s.Data["value"]; state.config != "" {
		state.digest, state.token = sha256.Sum256(data), harness.TokenIn(data)
		state.inputsDigest = sha256.Sum256(bytes.ReplaceAll(data, []byte(state.token), nil))
		state.init = bytes.Contains(data, []byte("InitConfiguration"))
	}
	return state
}

// token is a bootstrap token's Secret on the workload server.
type token struct {
	value string
	// expires is zero for never.
	expires time.Time
	// createdFor is zero unless its description names a config.
	createdFor types.NamespacedName
}

func readToken(s *corev1.Secret) (t token) {
	if s.Type != corev1.SecretTypeBootstrapToken {
		return t
	}
	t.value = string(s.Data["token-id"]) + "." + string(s.Data["token-secret"])
	t.expires, _ = time.Parse(time.RFC3339, string(s.Data["expiration"]))
	if _, config, ok := strings.Cut(string(s.Data["description"]), "bootstream for KubeadmConfig "); ok {
		t.createdFor.Namespace, t.createdFor.Name, _ = strings.Cut(config, "/")
	}
	return t
}

func getTokenID(token string) string {
	id, _, _ := strings.Cut(token, ".")
	return id
}
