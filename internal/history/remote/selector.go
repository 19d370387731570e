package remote

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"

	"github.com/bootstream/bootstream/internal/history"
	"github.com/bootstream/bootstream/internal/inventory"
	"github.com/bootstream/bootstream/internal/platform/kube"
)

// maxSelected bounds the timelines of one command, each of which is a request.
const maxSelected = 100

// HistoryOfSelected returns the timelines of the configs that currently match selector. The log stores
// no labels, so deleted configs are not found.
func (c *Client) HistoryOfSelected(ctx context.Context, namespace, selector string) (*history.Timelines, error) {
	client, err := metadata.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	configs, err := client.Resource(kube.Configs).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	if n := len(configs.Items); n == 0 || n > maxSelected {
		return nil, fmt.Errorf("the selector matches %d KubeadmConfigs, and must match 1 to %d", n, maxSelected)
	}
	all := &history.Timelines{}
	for _, config := range configs.Items {
		found, err := c.History(ctx, config.Namespace, inventory.Name{Kind: "kubeadmconfig", Name: config.Name})
		if IsNoHistory(err) {
			gap := history.Event{Time: config.CreationTimestamp.Time, Type: history.Gap, Config: config.Name, Message: err.Error()}
			found = &history.Timelines{Items: []history.Timeline{{Namespace: config.Namespace, Events: []history.Event{gap}}}}
		} else if err != nil {
			return nil, err
		}
		all.Items = append(all.Items, found.Items...)
	}
	return all, nil
}
