package status

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/model/token"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// partialConfig is the decoded subset of a config, so that one config with an invalid spec cannot fail the list.
type partialConfig struct {
	Metadata struct{ Namespace, Name string } `json:"metadata"`
	Spec     struct {
		JoinConfiguration struct {
			Discovery struct {
				BootstrapToken struct{ Token string } `json:"bootstrapToken"`
			} `json:"discovery"`
		} `json:"joinConfiguration"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (c partialConfig) copyTo(m *configInfo) {
	m.conditions = c.Status.Conditions
	m.specTokenID = token.ID(c.Spec.JoinConfiguration.Discovery.BootstrapToken.Token)
}

// getCost is about how many configs can be listed for the cost of getting one.
const getCost = 20

// readConditions gets each config that is not Joined or, if there are many, lists the configs of their clusters.
func (in *readOperation) readConditions(ctx context.Context) error {
	pendingConfigs := slices.DeleteFunc(slices.Clone(in.configInfos), (*configInfo).hasJoined)
	shouldGetIndividually := len(pendingConfigs)*getCost <= len(in.configInfos) || in.Name.Name != ""
	// A get fails if the config was deleted meanwhile, or the user may only list.
	if shouldGetIndividually && in.getConditions(ctx, pendingConfigs) == nil {
		return nil
	}
	return in.listConditions(ctx, pendingConfigs)
}

func (in *readOperation) getConditions(ctx context.Context, pendingConfigs []*configInfo) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallelRequests)
	for _, m := range pendingConfigs {
		requests.Go(func() error {
			var config partialConfig
			err := decode(ctx, in.get(kube.Configs, m.Namespace).Name(m.Name), &config)
			config.copyTo(m)
			return err
		})
	}
	return requests.Wait()
}

func (in *readOperation) listConditions(ctx context.Context, pendingConfigs []*configInfo) error {
	parts, err := buildClusterRequirements(pendingConfigs)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	found := make(map[client.ObjectKey]partialConfig, len(pendingConfigs))
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(parallelRequests)
	for _, part := range parts {
		requests.Go(func() error {
			var list struct {
				Items []partialConfig `json:"items"`
			}
			err := decode(ctx, in.get(kube.Configs, in.Namespace).Param("labelSelector", in.Labels.Add(part).String()), &list)
			mu.Lock()
			defer mu.Unlock()
			for _, config := range list.Items {
				found[client.ObjectKey{Namespace: config.Metadata.Namespace, Name: config.Metadata.Name}] = config
			}
			return err
		})
	}
	if err := requests.Wait(); err != nil {
		return fmt.Errorf("listing KubeadmConfigs: %w", err)
	}
	in.configInfos = slices.DeleteFunc(in.configInfos, func(m *configInfo) bool {
		config, exists := found[client.ObjectKeyFromObject(m)]
		config.copyTo(m)
		return !exists && !m.hasJoined()
	})
	return nil
}

// maxClustersPerList keeps a URL within the 8 KiB that proxies allow.
const maxClustersPerList = 100

// buildClusterRequirements returns label requirements that together select the configs. The API server
// encodes each list on one core, so several lists are faster than one.
func buildClusterRequirements(infos []*configInfo) ([]labels.Requirement, error) {
	clusters := sets.New[string]()
	for _, m := range infos {
		if cluster, labelled := m.Labels[clusterv1.ClusterNameLabel]; labelled {
			clusters.Insert(cluster)
		}
	}
	unlabelled, err := labels.NewRequirement(clusterv1.ClusterNameLabel, selection.DoesNotExist, nil)
	if err != nil {
		return nil, err
	}
	parts := []labels.Requirement{*unlabelled}
	for batch := range slices.Chunk(sets.List(clusters), min(clusters.Len()/parallelRequests+1, maxClustersPerList)) {
		part, err := labels.NewRequirement(clusterv1.ClusterNameLabel, selection.In, batch)
		if err != nil {
			return nil, err
		}
		parts = append(parts, *part)
	}
	return parts, nil
}
