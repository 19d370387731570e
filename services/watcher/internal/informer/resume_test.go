package informer

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// oneSecretServer has one Secret. Like kube-apiserver, it accepts a watch from a revision that it has not reached.
type oneSecretServer struct {
	revision, secretVersion string
	watch                   *watch.RaceFreeFakeWatcher
	fullListCount           int
}

func (s *oneSecretServer) List(_ context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	if options.FieldSelector == "" {
		s.fullListCount++
	}
	return &corev1.SecretList{
		ResourceVersion: s.revision,
		Items:           []corev1.Secret{{Name: "secret", ResourceVersion: s.secretVersion}},
	}, nil
}

func (s *oneSecretServer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("list instead")
	}
	s.watch = watch.NewRaceFreeFake()
	return s.watch, nil
}

func TestRestoreIsDetectedWhenWatchEndsEarly(t *testing.T) {
	for name, test := range map[string]struct {
		revision, secretVersion string
		expectedListCount       int
		expectRestore           bool
	}{
		"nothing changed":                 {"25", "10", 1, false},
		"the Secret changed meanwhile":    {"25", "22", 2, false},
		"the revision went back":          {"15", "10", 2, true},
		"the revision has caught up":      {"30", "5", 2, true},
		"the restore bumped the revision": {"1000000000", "5", 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := &oneSecretServer{revision: "20", secretVersion: "10"}
				restored := false
				i := New(NewSource(server, &corev1.Secret{}), func(_, _ any) {})
				i.OnRestore = func() { restored = true }
				go i.Run(t.Context())
				time.Sleep(time.Minute)
				synctest.Wait()

				server.revision = test.revision
				server.secretVersion = test.secretVersion
				server.watch.Stop()
				time.Sleep(time.Minute)
				synctest.Wait()
				if restored != test.expectRestore || server.fullListCount != test.expectedListCount {
					t.Errorf("restored = %t after %d lists, expected %t after %d", restored, server.fullListCount, test.expectRestore, test.expectedListCount)
				}
			})
		})
	}
}
