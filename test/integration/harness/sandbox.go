package harness

import (
	"cmp"
	"fmt"
	"reflect"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Sandbox is one test's share of an [Env]: a namespace, and an identity at each
// server whose requests are the test's alone. Providers started in it watch
// only that namespace. Its objects stay until the servers stop.
type Sandbox struct {
	*Env
	Namespace string
	// Client is the management server's administrator's.
	Client client.WithWatch
	// ManagementUser is who a provider started later acts as. It may do anything.
	// Replace it with a ServiceAccount to test RBAC, or a Proxy's to inject faults.
	ManagementUser *User
	// WorkloadUser is in the kubeconfig Secret of each Cluster made later.
	WorkloadUser *User
	// Environ holds NAME=VALUE settings for each provider started later.
	Environ []string

	t     T
	names atomic.Int32
}

// Sandbox makes a new Sandbox.
func (e *Env) Sandbox(t T) *Sandbox {
	t.Helper()
	name := "test-" + rand.String(8)
	Must(t, e.Management.Client.Create(ctx, &corev1.Namespace{Name: name}))
	return &Sandbox{
		Env: e, Namespace: name, Client: e.Management.Client, t: t,
		ManagementUser: e.Management.NewUser(t, name, "system:masters"),
		WorkloadUser:   e.Workload.NewUser(t, name, "system:masters"),
	}
}

func (s *Sandbox) newName(prefix string) string { return fmt.Sprint(prefix, "-", s.names.Add(1)) }

// Create creates objects, in the sandbox's namespace unless they name another.
func (s *Sandbox) Create(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		if object.GetNamespace() == "" {
			object.SetNamespace(s.Namespace)
		}
		Must(s.t, s.Client.Create(ctx, object))
	}
}

// Get reads the sandbox's object of that name again, and reports whether it exists.
func (s *Sandbox) Get(name string, into client.Object) bool {
	s.t.Helper()
	// Decoding keeps the fields that the server no longer sends.
	kind := into.GetObjectKind().GroupVersionKind()
	reflect.ValueOf(into).Elem().SetZero()
	into.GetObjectKind().SetGroupVersionKind(kind)
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, into)
	Must(s.t, client.IgnoreNotFound(err))
	return err == nil
}

// Update reads object again, calls edit to change it, and writes it back.
func (s *Sandbox) Update(object client.Object, edit func()) {
	s.t.Helper()
	s.updateWithRetry(object, edit, func() error { return s.Client.Update(ctx, object) })
}

// UpdateStatus is [Sandbox.Update] for the status subresource.
func (s *Sandbox) UpdateStatus(object client.Object, edit func()) {
	s.t.Helper()
	s.updateWithRetry(object, edit, func() error { return s.Client.Status().Update(ctx, object) })
}

func (s *Sandbox) updateWithRetry(object client.Object, edit func(), write func() error) {
	s.t.Helper()
	name, backoff := object.GetName(), retry.DefaultRetry
	backoff.Steps = 50
	Must(s.t, retry.RetryOnConflict(backoff, func() error {
		if !s.Get(name, object) {
			return fmt.Errorf("%T %s does not exist", object, name)
		}
		edit()
		return write()
	}))
}

// Delete deletes objects. Their dependents stay, unless a garbage collector runs.
func (s *Sandbox) Delete(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		object.SetNamespace(cmp.Or(object.GetNamespace(), s.Namespace))
		Must(s.t, s.Client.Delete(ctx, object))
	}
}
