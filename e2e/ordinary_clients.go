package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func startInformers(ctx context.Context, a actor) error {
	factory := informers.NewSharedInformerFactory(a.client, 0)
	factory.Core().V1().Pods().Informer()
	factory.Core().V1().ConfigMaps().Informer()
	factory.Core().V1().Nodes().Informer()
	factory.Apps().V1().Deployments().Informer()
	factory.Start(ctx.Done())
	for kind, synced := range factory.WaitForCacheSync(ctx.Done()) {
		if !synced {
			return fmt.Errorf("the informer for %s never synced", kind)
		}
	}
	return nil
}

// handOverLeadership returns once the second candidate leads, as it then does until ctx ends.
func handOverLeadership(ctx context.Context, a actor) error {
	firstTerm, resign := context.WithCancel(ctx)
	defer resign()
	if err := campaign(firstTerm, a, a.name+"-0"); err != nil {
		return err
	}
	time.AfterFunc(10*time.Second, resign)
	return campaign(ctx, a, a.name+"-1")
}

// campaign returns once the pod leads. It releases the lease when ctx ends.
func campaign(ctx context.Context, a actor, pod string) error {
	replica, err := a.cluster.newReplica(ctx, ordinaryNamespace, a.name, pod)
	if err != nil {
		return err
	}
	elected := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: ordinaryNamespace, Name: a.name},
			Client:     replica.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: pod},
		},
		LeaseDuration:   15 * time.Second,
		RenewDeadline:   10 * time.Second,
		RetryPeriod:     2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	go elector.Run(ctx)
	select {
	case <-elected:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func resolveConflict(ctx context.Context, a actor) error {
	stale, err := a.cluster.staleConfigMap(ctx, ordinaryNamespace, a.name)
	if err != nil {
		return err
	}
	configMaps := a.CoreV1().ConfigMaps(ordinaryNamespace)
	_, err = configMaps.Update(ctx, stale, metav1.UpdateOptions{})
	if err := expectRefusal(metav1.StatusReasonConflict, err); err != nil {
		return err
	}
	fresh, err := configMaps.Get(ctx, a.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	fresh.Data["value"] = "resolved"
	_, err = configMaps.Update(ctx, fresh, metav1.UpdateOptions{})
	return err
}

// createIfMissing does it both ways: by looking first, and by accepting AlreadyExists.
func createIfMissing(ctx context.Context, a actor) error {
	configMaps := a.CoreV1().ConfigMaps(ordinaryNamespace)
	_, err := configMaps.Get(ctx, a.name, metav1.GetOptions{})
	if err := expectRefusal(metav1.StatusReasonNotFound, err); err != nil {
		return err
	}
	if err := create(ctx, configMaps, configMap(a.name)); err != nil {
		return err
	}
	return expectRefusal(metav1.StatusReasonAlreadyExists, create(ctx, configMaps, configMap(a.name)))
}

func sendHeartbeats(ctx context.Context, a actor) error {
	configMaps := a.CoreV1().ConfigMaps(ordinaryNamespace)
	status, err := configMaps.Create(ctx, configMap(a.name), metav1.CreateOptions{})
	for err == nil && pause(ctx, 10*time.Second) {
		status.Data["value"] = time.Now().UTC().Format(time.RFC3339)
		status, err = configMaps.Update(ctx, status, metav1.UpdateOptions{})
	}
	return err
}
