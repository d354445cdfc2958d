package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const degradedOperator = "network"

// degradeOnRefusedConnection only quotes the error; no such connection is tried.
func degradeOnRefusedConnection(ctx context.Context, a actor) (step, error) {
	const refusal = `Error while syncing: Get "https://127.0.0.1:6443/api/v1/nodes": dial tcp 127.0.0.1:6443: connect: connection refused`
	resource := schema.GroupVersionResource{Group: "config.openshift.io", Version: "v1", Resource: "clusteroperators"}
	operators := a.dynamic.Resource(resource)
	setDegraded := func(ctx context.Context, status metav1.ConditionStatus, reason, message string) error {
		patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Degraded","status":%q,"reason":%q,"message":%q}]}}`, status, reason, message)
		_, err := operators.Patch(ctx, degradedOperator, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		return err
	}
	return func(ctx context.Context) error {
		manifest := fmt.Sprintf(`{"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": %q}}`, degradedOperator)
		if err := createFromJSON(ctx, operators, manifest); err != nil {
			return err
		}
		if err := setDegraded(ctx, metav1.ConditionTrue, "SyncFailed", refusal); err != nil {
			return err
		}
		pause(ctx, 5*time.Second)
		return setDegraded(ctx, metav1.ConditionFalse, "AsExpected", "")
	}, defineResource(ctx, a.cluster.admin, resource, "ClusterOperator", "Cluster")
}

// removeMachineDuringBootstrap ends bootstrap after the removal, which proves
// at once that it came too early. The machine's name gives its role without bodies.
func removeMachineDuringBootstrap(ctx context.Context, a actor) (step, error) {
	const machine = "e2e-master-0"
	resource := schema.GroupVersionResource{Group: "machine.openshift.io", Version: "v1beta1", Resource: "machines"}
	machines := a.dynamic.Resource(resource).Namespace(faultNamespace)
	return func(ctx context.Context) error {
		marker := &corev1.ConfigMap{ObjectMeta: named("bootstrap"), Data: map[string]string{"status": "complete"}}
		_, err := a.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, marker.Name, metav1.GetOptions{})
		if err := expectRefusal(metav1.StatusReasonNotFound, err); err != nil {
			return err
		}
		manifest := fmt.Sprintf(`{
			"apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine",
			"metadata": {"name": %q, "labels": {"machine.openshift.io/cluster-api-machine-role": "master"}}
		}`, machine)
		if err := createFromJSON(ctx, machines, manifest); err != nil {
			return err
		}
		if err := machines.Delete(ctx, machine, metav1.DeleteOptions{}); err != nil {
			return err
		}
		pause(ctx, time.Second)
		return create(ctx, a.cluster.admin.CoreV1().ConfigMaps(metav1.NamespaceSystem), marker)
	}, defineResource(ctx, a.cluster.admin, resource, "Machine", "Namespaced")
}

// defineResource creates a custom resource that takes any content.
func defineResource(ctx context.Context, admin *client, resource schema.GroupVersionResource, kind, scope string) error {
	definitions := admin.dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	name := resource.GroupResource().String()
	manifest := fmt.Sprintf(`{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": %q},
		"spec": {
			"group": %q, "scope": %q, "names": {"plural": %q, "kind": %q},
			"versions": [{
				"name": %q, "served": true, "storage": true, "subresources": {"status": {}},
				"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
			}]
		}
	}`, name, resource.Group, scope, resource.Resource, kind, resource.Version)
	if err := createFromJSON(ctx, definitions, manifest); err != nil {
		return err
	}
	return await(ctx, definitions, name, hasCondition("Established", metav1.ConditionTrue))
}
