package harness

import (
	"errors"
	"os"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// User is an identity at one API server.
type User struct {
	Name   string
	Config *rest.Config

	server *APIServer
}

// NewUser returns a user with a client certificate. It has no permissions until
// [User.Grant] gives it some, unless it is in the group "system:masters".
func (s *APIServer) NewUser(t T, name string, groups ...string) *User {
	t.Helper()
	// envtest's certificate authority is not safe for concurrent use.
	s.signing.Lock()
	defer s.signing.Unlock()
	user, err := s.Environment.AddUser(envtest.User{Name: name, Groups: append([]string{auditedGroup}, groups...)}, nil)
	Must(t, err)
	return s.newUser(name, user.Config())
}

// ServiceAccount returns a user with a token of a ServiceAccount, which it
// creates if need be. It has only the permissions that RBAC gives that account.
func (s *APIServer) ServiceAccount(t T, namespace, name string) *User {
	t.Helper()
	account := &corev1.ServiceAccount{Namespace: namespace, Name: name}
	Must(t, client.IgnoreAlreadyExists(s.Client.Create(ctx, account)))
	request := &authenticationv1.TokenRequest{}
	Must(t, s.Client.SubResource("token").Create(ctx, account, request))
	config := rest.AnonymousClientConfig(s.Admin.Config)
	config.BearerToken = request.Status.Token
	return s.newUser("system:serviceaccount:"+namespace+":"+name, config)
}

// Grant gives the user permissions in a namespace, or everywhere if that is empty,
// and waits until the authorizer knows of them.
func (u *User) Grant(t T, namespace string, rules ...rbacv1.PolicyRule) {
	t.Helper()
	name := "granted-" + rand.String(10)
	// A verb that nothing else grants shows when this very role is in force.
	marker := rbacv1.PolicyRule{Verbs: []string{name}, APIGroups: []string{""}, Resources: []string{"markers"}}
	role := &rbacv1.ClusterRole{Name: name, Rules: append([]rbacv1.PolicyRule{marker}, rules...)}
	subjects := []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: u.Name}}
	ref := rbacv1.RoleRef{Kind: "ClusterRole", Name: name}
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	var binding client.Object = &rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
	if namespace == "" {
		binding = &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: ref}
	}
	Must(t, u.server.Client.Create(ctx, role))
	Must(t, u.server.Client.Create(ctx, binding))

	WaitUntil(t, "the rights of "+u.Name, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               u.Name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: name, Resource: "markers"},
		}}
		if err := u.server.Client.Create(ctx, review); err != nil || review.Status.Allowed {
			return err
		}
		return errors.New("not allowed yet")
	})
}

// Client returns a client that acts as the user.
func (u *User) Client(t T) client.WithWatch {
	t.Helper()
	c, err := client.NewWithWatch(u.Config, client.Options{Scheme: Scheme})
	Must(t, err)
	return c
}

// Kubeconfig returns a kubeconfig that holds the user's credentials.
func (u *User) Kubeconfig(t T) []byte {
	t.Helper()
	const name = "test"
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: u.Config.Host, CertificateAuthorityData: u.Config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: u.Config.CertData, ClientKeyData: u.Config.KeyData, Token: u.Config.BearerToken,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	Must(t, err)
	return data
}

// KubeconfigFile writes [User.Kubeconfig] to a file and returns its path.
func (u *User) KubeconfigFile(t T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, os.WriteFile(path, u.Kubeconfig(t), 0o600))
	return path
}
