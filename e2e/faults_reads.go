package main

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func listAllPods(_ context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		_, err := a.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		return err
	}, nil
}

func getWithoutCache(ctx context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		_, err := a.CoreV1().ConfigMaps(faultNamespace).Get(ctx, a.name, metav1.GetOptions{})
		return err
	}, create(ctx, a.cluster.admin.CoreV1().ConfigMaps(faultNamespace), configMap(a.name))
}

// longWatch asks for as long as an informer would.
func longWatch() metav1.ListOptions {
	return metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(450))}
}

func dropWatches(_ context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		changes, err := a.CoreV1().Services(faultNamespace).Watch(ctx, longWatch())
		if err != nil {
			return err
		}
		defer changes.Stop()
		pause(ctx, 200*time.Millisecond)
		return nil
	}, nil
}

// leakWatches watches an empty collection, as the API server closes a watch whose changes go unread.
func leakWatches(_ context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		_, err := a.CoreV1().Secrets(faultNamespace).Watch(ctx, longWatch())
		return err
	}, nil
}

func reviewOwnAccess(_ context.Context, a actor) (step, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: faultNamespace, Verb: "list", Resource: "pods"},
	}}
	return func(ctx context.Context) error {
		return create(ctx, a.AuthorizationV1().SelfSubjectAccessReviews(), review)
	}, nil
}

func reviewHealthCheck(_ context.Context, a actor) (step, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:                  "system:anonymous",
		Groups:                []string{"system:unauthenticated"},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/healthz"},
	}}
	return func(ctx context.Context) error {
		return create(ctx, a.AuthorizationV1().SubjectAccessReviews(), review)
	}, nil
}

// deprecatedGroupVersion is deprecated from Kubernetes 1.34 and removed in 1.37.
const deprecatedGroupVersion = "networking.k8s.io/v1beta1"

func getThroughDeprecatedAPI(_ context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		// The API server creates this one itself.
		_, err := a.NetworkingV1beta1().ServiceCIDRs().Get(ctx, "kubernetes", metav1.GetOptions{})
		return err
	}, nil
}
