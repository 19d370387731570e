package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/conditions"
	"github.com/bootstream/bootstream/internal/model/owner"
	"github.com/bootstream/bootstream/internal/model/record"
)

// configInfo holds the objects that were read for one config.
type configInfo struct {
	*metav1.PartialObjectMetadata
	ref owner.Reference
	// owner and record are nil if the object does not exist or the user may not read it.
	owner  *owner.Owner
	record *record.Record
	// conditions and specTokenID are read only for a config that is not Joined.
	conditions      []metav1.Condition
	specTokenID     string
	isClusterPaused bool
}

func (m *configInfo) hasJoined() bool {
	return m.owner != nil && m.owner.Joined && m.owner.Uses(m.Name)
}

func (m *configInfo) getClusterName() client.ObjectKey {
	key := client.ObjectKey{Namespace: m.Namespace, Name: m.Labels[clusterv1.ClusterNameLabel]}
	if m.owner != nil {
		key.Name = cmp.Or(m.owner.ClusterName, key.Name)
	}
	return key
}

func groupByCluster(infos []*configInfo, locks map[client.ObjectKey]*InitLock, now time.Time) []Cluster {
	configs := map[client.ObjectKey][]Config{}
	for _, m := range infos {
		configs[m.getClusterName()] = append(configs[m.getClusterName()], m.buildStatus(now))
	}
	clusters := make([]Cluster, 0, len(configs))
	for key, configs := range configs {
		slices.SortFunc(configs, func(a, b Config) int {
			return cmp.Or(slices.Index(states, a.State)-slices.Index(states, b.State), strings.Compare(a.Name, b.Name))
		})
		clusters = append(clusters, Cluster{Namespace: key.Namespace, Name: key.Name, InitLock: locks[key], Configs: configs})
	}
	slices.SortFunc(clusters, func(a, b Cluster) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return clusters
}

func (m *configInfo) buildStatus(now time.Time) Config {
	c := Config{Name: m.Name, Owner: strings.TrimSpace(m.ref.Kind.Kind + " " + m.ref.Name), State: Joined}
	if m.record != nil {
		c.Role = m.record.Role
	}
	if m.hasJoined() {
		return c
	}

	stateSummary := conditions.SummarizeState(m.conditions, m.CreationTimestamp)
	c.State = stateSummary.State
	c.Reason = stateSummary.Reason
	c.Message = stateSummary.Message
	c.Since = stateSummary.Since.Time
	if cause := m.getPauseCause(); cause != "" && c.State != conditions.Paused {
		c.State = conditions.Paused
		c.Reason = ""
		c.Message = cause
		c.Since = time.Time{}
	}
	c.Token = m.buildTokenStatus(c.State == conditions.Paused, now)
	switch c.State {
	case conditions.New:
		c.Message = "It has no status yet. If that lasts, no bootstream that serves it is running"
	case conditions.Ready:
		c.Message = m.describePendingJoin()
	}
	if explanation := m.explainToken(c.Token, now); explanation != "" && c.Reason != conditions.TokenRevoked {
		c.Message = strings.TrimPrefix(c.Message+". "+explanation, ". ")
	}
	ready := meta.FindStatusCondition(m.conditions, bootstrapv1.KubeadmConfigReadyCondition)
	if degraded := meta.FindStatusCondition(m.conditions, conditions.DegradedCondition); degraded != nil {
		c.Warning = degraded.Message
	} else if c.State != conditions.Paused && ready != nil && ready.ObservedGeneration < m.Generation {
		c.Warning = "Its latest edit has not been seen yet"
	}
	return c
}

// describePendingJoin describes the step that remains between ready data and a joined node.
func (m *configInfo) describePendingJoin() string {
	switch o := m.owner; {
	case o == nil:
		return ""
	case o.Deleting:
		return "The owner is being deleted"
	case o.Pool && o.HasPendingReplicas:
		return "The pool has fewer nodes than replicas"
	case o.Pool:
		return ""
	case o.ProviderID == "":
		return "Waiting for the infrastructure provider to report an instance"
	default:
		return "Waiting for instance " + o.ProviderID + " to join"
	}
}
