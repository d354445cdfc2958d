package main

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// Service accounts in the first two namespaces may do anything, and those in the third nothing.
const (
	ordinaryNamespace     = "ordinary"
	faultNamespace        = "faults"
	unprivilegedNamespace = "unprivileged"
)

// cluster hands out identities on a running API server.
type cluster struct {
	server      string
	credentials credentials
	// admin sets scenes, so that a fault's account makes no request but the fault.
	admin *client
	// namespaceDeleted is closed once the ordinary namespace deletion is over.
	namespaceDeleted chan struct{}
}

func newCluster(server string, credentials credentials) (*cluster, error) {
	c := &cluster{server: server, credentials: credentials, namespaceDeleted: make(chan struct{})}
	var err error
	c.admin, err = c.newClient("e2e-setup", credentials.tokens[adminUser])
	return c, err
}

func (c *cluster) createNamespaces(ctx context.Context) error {
	for role, groups := range map[string][]string{
		"cluster-admin": {"system:serviceaccounts:" + ordinaryNamespace, "system:serviceaccounts:" + faultNamespace},
		"system:node":   {nodesGroup},
	} {
		binding := &rbacv1.ClusterRoleBinding{
			ObjectMeta: named("e2e:" + role),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
		}
		for _, group := range groups {
			binding.Subjects = append(binding.Subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group})
		}
		if err := create(ctx, c.admin.RbacV1().ClusterRoleBindings(), binding); err != nil {
			return err
		}
	}
	for _, name := range []string{ordinaryNamespace, faultNamespace, unprivilegedNamespace} {
		if err := create(ctx, c.admin.CoreV1().Namespaces(), &corev1.Namespace{ObjectMeta: named(name)}); err != nil {
			return err
		}
	}
	return nil
}

// awaitControllers waits for a default service account, which the controller
// manager creates only after it has started every controller.
func (c *cluster) awaitControllers(ctx context.Context) error {
	return await(ctx, c.admin.CoreV1().ServiceAccounts(ordinaryNamespace), "default",
		func(watch.EventType, *corev1.ServiceAccount) bool { return true })
}

// newAccount creates a service account, and returns a client with its token.
func (c *cluster) newAccount(ctx context.Context, namespace, name string) (*client, error) {
	if err := create(ctx, c.admin.CoreV1().ServiceAccounts(namespace), &corev1.ServiceAccount{ObjectMeta: named(name)}); err != nil {
		return nil, fmt.Errorf("creating the service account %s/%s: %w", namespace, name, err)
	}
	return c.signIn(ctx, namespace, name, nil)
}

// newReplica creates a Pod of an existing account, and returns a client whose
// token is bound to it. That tells replicas apart in a log without bodies.
func (c *cluster) newReplica(ctx context.Context, namespace, account, podName string) (*client, error) {
	pod := &corev1.Pod{ObjectMeta: named(podName), Spec: podSpec(corev1.RestartPolicyAlways)}
	pod.Spec.ServiceAccountName = account
	pod, err := c.admin.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating the pod %s/%s: %w", namespace, podName, err)
	}
	return c.signIn(ctx, namespace, account, &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
}

func (c *cluster) signIn(ctx context.Context, namespace, account string, boundTo *authenticationv1.BoundObjectReference) (*client, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{BoundObjectRef: boundTo}}
	issued, err := c.admin.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("requesting a token for %s/%s: %w", namespace, account, err)
	}
	return c.newClient(account, issued.Status.Token)
}
