package status

import (
	"context"
	"fmt"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bootstream/bootstream/internal/cli/output"
)

const (
	// After a read, Watch waits cooldownFactor times the read's duration, so that many frequently changing
	// configs do not put continuous load on the API server.
	cooldownFactor = 4
	minCooldown    = 250 * time.Millisecond

	clearScreen = "\x1b[H\x1b[2J"
)

// Watch prints the Status, and again whenever it changes, until ctx ends. On a terminal it redraws in
// place, and also every second to update the ages.
func (r *Reader) Watch(ctx context.Context, out *output.Printer) error {
	if err := r.watch(ctx, out); ctx.Err() == nil {
		return err
	}
	return nil
}

func (r *Reader) watch(ctx context.Context, out *output.Printer) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &changeWatcher{Reader: r, changed: make(chan struct{}, 1), watchedKinds: map[schema.GroupVersionKind]bool{}, fail: stop}
	w.startWatch(ctx, configKind, client.MatchingLabelsSelector{Selector: r.Labels})
	w.startWatch(ctx, clusterKind)
	w.startWatch(ctx, corev1.SchemeGroupVersion.WithKind("Secret"), client.HasLabels{clusterv1.ClusterNameLabel})
	w.startWatch(ctx, corev1.SchemeGroupVersion.WithKind("ConfigMap"), client.HasLabels{clusterv1.ClusterNameLabel})

	var (
		status   *Status
		changed  = w.changed
		cooldown <-chan time.Time
		redraw   <-chan time.Time
	)
	inPlace := out.Terminal && out.Format != output.JSON && out.Format != output.YAML
	for {
		before := status
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-cooldown:
			changed = w.changed
			cooldown = nil
			continue
		case <-redraw:
		case <-changed:
			started := time.Now()
			if status = w.refresh(ctx); status == nil {
				return context.Cause(ctx)
			}
			changed = nil
			cooldown = time.After(max(minCooldown, cooldownFactor*time.Since(started)))
		}
		var err error
		if inPlace {
			redraw = time.After(time.Second)
			err = printStatus(out, clearScreen, status)
		} else if !reflect.DeepEqual(before, status) {
			err = printStatus(out, formatSeparator(out.Format, before == nil), status)
		}
		if err != nil {
			return err
		}
	}
}

func formatSeparator(format output.Format, first bool) string {
	switch {
	case first || format == output.JSON:
		return ""
	case format == output.YAML:
		return "---\n"
	default:
		return "\n--- " + output.FormatTime(time.Now()) + "\n"
	}
}

func printStatus(out *output.Printer, prefix string, status *Status) error {
	fmt.Fprint(out, prefix)
	return out.Print(status)
}

// changeWatcher detects changes with metadata-only watches. It does not cache the objects.
type changeWatcher struct {
	*Reader
	changed      chan struct{}
	watchedKinds map[schema.GroupVersionKind]bool
	fail         context.CancelCauseFunc
}

// refresh returns nil once the watch has failed.
func (w *changeWatcher) refresh(ctx context.Context) *Status {
	status, ownerKinds, err := w.read(ctx)
	if err != nil {
		w.fail(err)
	}
	for _, kind := range ownerKinds {
		w.startWatch(ctx, kind)
	}
	return status
}

func (w *changeWatcher) startWatch(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) {
	if w.watchedKinds[kind] {
		return
	}
	w.watchedKinds[kind] = true
	options = append(options, client.InNamespace(w.Namespace))
	go func() {
		for ctx.Err() == nil {
			err := w.watchOnce(ctx, kind, options)
			if kind != configKind && (apierrors.IsForbidden(err) || meta.IsNoMatchError(err)) {
				// Status.Warnings already reports that this kind cannot be read.
				return
			} else if err != nil {
				w.fail(fmt.Errorf("watching the kind %s: %w", kind.Kind, err))
			}
			time.Sleep(minCooldown)
		}
	}()
}

// watchOnce returns when the API server closes the watch, which it does periodically.
func (w *changeWatcher) watchOnce(ctx context.Context, kind schema.GroupVersionKind, options []client.ListOption) error {
	list := newMetadataList(kind)
	if err := w.client.List(ctx, list, client.InNamespace(w.Namespace), client.Limit(1)); err != nil {
		return err
	}
	from := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.ResourceVersion}}
	changes, err := w.client.Watch(ctx, newMetadataList(kind), append([]client.ListOption{from}, options...)...)
	if err != nil {
		return err
	}
	defer changes.Stop()
	// Signal once before the first event: an object may have changed before the watch started.
	for pendingConfigs := true; pendingConfigs; _, pendingConfigs = <-changes.ResultChan() {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
	return nil
}
