package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

type creator[T runtime.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
}

// create is for callers that have no use for the stored object.
func create[T runtime.Object](ctx context.Context, collection creator[T], object T) error {
	_, err := collection.Create(ctx, object, metav1.CreateOptions{})
	return err
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(name), Data: map[string]string{"value": "initial"}}
}

// podSpec names an image that nothing pulls, since the kubelets only pretend.
func podSpec(restart corev1.RestartPolicy) corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: restart, Containers: []corev1.Container{{Name: "main", Image: "app:1"}}}
}

func deployment(name string, replicas int32) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		ObjectMeta: named(name),
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: podSpec(corev1.RestartPolicyAlways)},
		},
	}
}

// createFromJSON creates an object of a kind that client-go has no type for.
func createFromJSON(ctx context.Context, collection dynamic.ResourceInterface, manifest string) error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON([]byte(manifest)); err != nil {
		return fmt.Errorf("reading a manifest: %w", err)
	}
	_, err := collection.Create(ctx, &object, metav1.CreateOptions{})
	return err
}

// hasCondition returns a test for [await].
func hasCondition(kind string, status metav1.ConditionStatus) func(watch.EventType, *unstructured.Unstructured) bool {
	return func(_ watch.EventType, object *unstructured.Unstructured) bool {
		var parsed struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		encoded, err := object.MarshalJSON()
		return err == nil && json.Unmarshal(encoded, &parsed) == nil &&
			slices.ContainsFunc(parsed.Status.Conditions, func(c metav1.Condition) bool { return c.Type == kind && c.Status == status })
	}
}
