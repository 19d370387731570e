package informer

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// restartingServer has one Secret, whose name changes with each restart. A restart expires the watch.
type restartingServer struct {
	name  string
	watch *watch.RaceFreeFakeWatcher
	// closesWatches ends each watch at once, as a broken proxy would.
	closesWatches bool
	listCount     atomic.Int32
}

func (s *restartingServer) List(context.Context, metav1.ListOptions) (*corev1.SecretList, error) {
	s.listCount.Add(1)
	return &corev1.SecretList{Items: []corev1.Secret{{Name: s.name}}}, nil
}

func (s *restartingServer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("list instead")
	}
	if s.watch = watch.NewRaceFreeFake(); s.closesWatches {
		s.watch.Stop()
	}
	return s.watch, nil
}

func TestBackoffIsResetAfterEachServerRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &restartingServer{name: "a"}
		var changes []string
		i := New(NewSource(server, &corev1.Secret{}), func(before, after any) {
			if deleted, ok := before.(*corev1.Secret); ok && after == nil {
				changes = append(changes, "-"+deleted.Name)
			} else if created, ok := after.(*corev1.Secret); ok && before == nil {
				changes = append(changes, "+"+created.Name)
			}
		})
		go i.Run(t.Context())
		for restart := range 10 {
			time.Sleep(minWatchDuration)
			synctest.Wait()
			expected := []string{"-" + server.name, "+" + server.name + "a"}
			server.name += "a"
			changes = nil
			server.watch.Error(&apierrors.NewResourceExpired("restarted").ErrStatus)
			time.Sleep(time.Second)
			if synctest.Wait(); !slices.Equal(changes, expected) {
				t.Fatalf("a second after restart %d: got %v, expected %v", restart+1, changes, expected)
			}
		}
	})
}

func TestListsBackOffWhenWatchesCloseImmediately(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &restartingServer{name: "a", closesWatches: true}
		go New(NewSource(server, &corev1.Secret{}), func(_, _ any) {}).Run(t.Context())
		time.Sleep(5 * time.Minute)
		if listCount := server.listCount.Load(); listCount < 8 || listCount > 20 {
			t.Errorf("%d lists in five minutes, expected 8 to 20", listCount)
		}
	})
}
