package main

import (
	"context"
	"encoding/json"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

var nodeNames = []string{"node-a", "node-b"}

const nodeLeaseInterval = 10 * time.Second

// kubelet makes the requests by which the controllers see a node and its pods
// as healthy. It runs no containers, and gives its node no address to dial.
type kubelet struct {
	*client
	node string
}

func startKubelet(ctx context.Context, c *cluster, node string, events *journal) error {
	self, err := c.newClient("kubelet", c.credentials.tokens[nodeUser(node)])
	if err != nil {
		return err
	}
	k := kubelet{client: self, node: node}
	if err := k.register(ctx); err != nil {
		return err
	}
	go func() { events.noteError(nodeUser(node), k.renewLease(ctx)) }()
	go func() { events.noteError(nodeUser(node), k.runPods(ctx, events)) }()
	return nil
}

func (k kubelet) register(ctx context.Context) error {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("4"),
		corev1.ResourceMemory: resource.MustParse("8Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	return create(ctx, k.CoreV1().Nodes(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: k.node, Labels: map[string]string{corev1.LabelHostname: k.node}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	})
}

func (k kubelet) renewLease(ctx context.Context) error {
	leases := k.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	lease, err := leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: named(k.node),
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &k.node, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{})
	for err == nil && pause(ctx, nodeLeaseInterval) {
		lease.Spec.RenewTime = new(metav1.NowMicro())
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

func (k kubelet) runPods(ctx context.Context, events *journal) error {
	pods, err := k.CoreV1().Pods(metav1.NamespaceAll).Watch(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + k.node, ResourceVersion: "0"})
	if err != nil {
		return err
	}
	defer pods.Stop()
	return until(pods, func(change watch.EventType, pod *corev1.Pod) bool {
		if change == watch.Deleted {
			return false
		}
		// A pod can be gone by the time that an earlier change to it is read.
		if err := k.advance(ctx, pod); !apierrors.IsNotFound(err) {
			events.noteError(nodeUser(k.node), err)
		}
		return false
	})
}

// advance takes a pod one step further in its life.
func (k kubelet) advance(ctx context.Context, pod *corev1.Pod) error {
	switch {
	case pod.DeletionTimestamp != nil:
		if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
			return nil
		}
		return k.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	case pod.Status.Phase == corev1.PodPending:
		return k.report(ctx, pod, corev1.PodRunning, corev1.ConditionTrue)
	case pod.Status.Phase == corev1.PodRunning && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
		return k.report(ctx, pod, corev1.PodSucceeded, corev1.ConditionFalse)
	}
	return nil
}

func (k kubelet) report(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase, ready corev1.ConditionStatus) error {
	patch, err := json.Marshal(map[string]corev1.PodStatus{"status": {
		Phase:      phase,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}},
	}})
	if err != nil {
		return err
	}
	_, err = k.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
