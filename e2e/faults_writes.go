package main

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
)

func rewriteWithChanges(ctx context.Context, a actor) (step, error) {
	return rewrite(ctx, a, func(object *corev1.ConfigMap) { object.Data["value"] = time.Now().UTC().Format(time.RFC3339Nano) })
}

func rewriteWithoutChanges(ctx context.Context, a actor) (step, error) {
	return rewrite(ctx, a, func(*corev1.ConfigMap) {})
}

func rewrite(ctx context.Context, a actor, edit func(*corev1.ConfigMap)) (step, error) {
	current, err := a.cluster.admin.CoreV1().ConfigMaps(faultNamespace).Create(ctx, configMap(a.name), metav1.CreateOptions{})
	return func(ctx context.Context) error {
		edit(current)
		stored, err := a.CoreV1().ConfigMaps(faultNamespace).Update(ctx, current, metav1.UpdateOptions{})
		if err == nil {
			current = stored
		}
		return err
	}, err
}

const rivalAccount = "green-labeller"

// fightOverLabel gives each side every other step. The object is a Deployment
// because the audit policy leaves out a ConfigMap's body, and the field is a
// label because a change of spec would draw in the deployment controller.
func fightOverLabel(ctx context.Context, a actor) (step, error) {
	contested := deployment("contested", 0)
	contested.Spec.Paused = true
	contested.Labels = map[string]string{"colour": "none"}
	if err := create(ctx, a.cluster.admin.AppsV1().Deployments(faultNamespace), contested); err != nil {
		return nil, err
	}
	rival, err := a.cluster.newAccount(ctx, faultNamespace, rivalAccount)
	if err != nil {
		return nil, err
	}
	next, waiting := enforceColour(ctx, a.client, contested.Name, "blue"), enforceColour(ctx, rival, contested.Name, "green")
	return func(ctx context.Context) error {
		err := next(ctx)
		next, waiting = waiting, next
		return err
	}, nil
}

// enforceColour writes only when its informer shows another colour.
func enforceColour(ctx context.Context, self *client, name, colour string) step {
	factory := informers.NewSharedInformerFactoryWithOptions(self, 0, informers.WithNamespace(faultNamespace))
	cached := factory.Apps().V1().Deployments().Lister().Deployments(faultNamespace)
	factory.Start(ctx.Done())
	return func(ctx context.Context) error {
		factory.WaitForCacheSync(ctx.Done())
		seen, err := cached.Get(name)
		if err != nil || seen.Labels["colour"] == colour {
			return err
		}
		wanted := seen.DeepCopy()
		wanted.Labels["colour"] = colour
		// The deployment controller's first status write can get in between.
		if _, err := self.AppsV1().Deployments(faultNamespace).Update(ctx, wanted, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
			return err
		}
		return nil
	}
}

func deleteAndRecreate(ctx context.Context, a actor) (step, error) {
	configMaps := a.CoreV1().ConfigMaps(faultNamespace)
	return func(ctx context.Context) error {
		if err := configMaps.Delete(ctx, a.name, metav1.DeleteOptions{}); err != nil {
			return err
		}
		return create(ctx, configMaps, configMap(a.name))
	}, create(ctx, a.cluster.admin.CoreV1().ConfigMaps(faultNamespace), configMap(a.name))
}

func createWithoutEnd(_ context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		return create(ctx, a.CoreV1().ConfigMaps(faultNamespace), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "snapshot-"}})
	}, nil
}

// repeatEvent names its Events as client-go's recorder does, but never merges them.
func repeatEvent(ctx context.Context, a actor) (step, error) {
	subject, err := a.cluster.admin.CoreV1().ConfigMaps(faultNamespace).Create(ctx, configMap("noisy"), metav1.CreateOptions{})
	return func(ctx context.Context) error {
		now := metav1.Now()
		return create(ctx, a.CoreV1().Events(faultNamespace), &corev1.Event{
			ObjectMeta:     named(fmt.Sprintf("%s.%x", subject.Name, now.UnixNano())),
			InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: faultNamespace, Name: subject.Name, UID: subject.UID},
			Source:         corev1.EventSource{Component: a.name},
			Type:           corev1.EventTypeNormal,
			Reason:         "Synced",
			Message:        "The settings are up to date.",
			Count:          1,
			FirstTimestamp: now,
			LastTimestamp:  now,
		})
	}, err
}

func takeLeaseInTurn(ctx context.Context, a actor) (step, error) {
	pods := []string{a.name + "-0", a.name + "-1"}
	replicas := map[string]*client{}
	for _, pod := range pods {
		var err error
		replicas[pod], err = a.cluster.newReplica(ctx, faultNamespace, a.name, pod)
		if err != nil {
			return nil, err
		}
	}
	var transitions int32
	return func(ctx context.Context) error {
		holder := pods[int(transitions)%len(pods)]
		transitions++
		leases := replicas[holder].CoordinationV1().Leases(faultNamespace)
		lease, err := leases.Get(ctx, a.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		now := metav1.NowMicro()
		lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: new(int32(2)), AcquireTime: &now, RenewTime: &now, LeaseTransitions: new(transitions),
		}
		_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		return err
	}, create(ctx, a.cluster.admin.CoordinationV1().Leases(faultNamespace), &coordinationv1.Lease{ObjectMeta: named(a.name)})
}
