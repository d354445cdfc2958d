package main

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

func rollOutAndScaleUp(ctx context.Context, a actor) error {
	const name = "web"
	deployments := a.AppsV1().Deployments(ordinaryNamespace)
	changes, err := follow(ctx, deployments, name)
	if err != nil {
		return err
	}
	defer changes.Stop()
	settle := func(written *appsv1.Deployment, err error) error {
		if err != nil {
			return err
		}
		want := *written.Spec.Replicas
		return until(changes, func(_ watch.EventType, d *appsv1.Deployment) bool {
			return d.Status.ObservedGeneration >= written.Generation &&
				d.Status.Replicas == want && d.Status.UpdatedReplicas == want && d.Status.AvailableReplicas == want
		})
	}

	if err := settle(deployments.Create(ctx, deployment(name, 3), metav1.CreateOptions{})); err != nil {
		return err
	}
	for _, patch := range []string{
		`{"spec":{"template":{"spec":{"containers":[{"name":"main","image":"app:2"}]}}}}`,
		`{"spec":{"replicas":6}}`,
	} {
		pause(ctx, 3*time.Second)
		if err := settle(deployments.Patch(ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})); err != nil {
			return err
		}
	}
	return nil
}

// runJobs does not wait for the CronJob, which fires only if the run crosses a full minute.
func runJobs(ctx context.Context, a actor) error {
	template := corev1.PodTemplateSpec{Spec: podSpec(corev1.RestartPolicyNever)}
	cronJob := &batchv1.CronJob{
		ObjectMeta: named("report"),
		Spec:       batchv1.CronJobSpec{Schedule: "* * * * *", JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: template}}},
	}
	if err := create(ctx, a.BatchV1().CronJobs(ordinaryNamespace), cronJob); err != nil {
		return err
	}
	jobs := a.BatchV1().Jobs(ordinaryNamespace)
	job := &batchv1.Job{
		ObjectMeta: named("migrate"),
		Spec:       batchv1.JobSpec{Completions: new(int32(4)), Parallelism: new(int32(2)), Template: template},
	}
	if err := create(ctx, jobs, job); err != nil {
		return err
	}
	return await(ctx, jobs, job.Name, func(_ watch.EventType, j *batchv1.Job) bool { return j.Status.CompletionTime != nil })
}

func createAndDeleteNamespace(ctx context.Context, a actor) error {
	defer close(a.cluster.namespaceDeleted)
	const name = "short-lived"
	namespaces := a.CoreV1().Namespaces()
	if err := create(ctx, namespaces, &corev1.Namespace{ObjectMeta: named(name)}); err != nil {
		return err
	}
	// It holds no pods, which would keep the server-errors fault waiting for longer.
	if err := errors.Join(
		create(ctx, a.CoreV1().ConfigMaps(name), configMap("settings")),
		create(ctx, a.CoreV1().Secrets(name), &corev1.Secret{ObjectMeta: named("empty")}),
		create(ctx, a.CoreV1().ServiceAccounts(name), &corev1.ServiceAccount{ObjectMeta: named("worker")}),
		create(ctx, a.AppsV1().Deployments(name), deployment("idle", 0)),
	); err != nil {
		return err
	}
	pause(ctx, time.Second)
	if err := namespaces.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	// The namespace controller holds back for five seconds, so the watch is in time.
	return await(ctx, namespaces, name, func(change watch.EventType, _ *corev1.Namespace) bool { return change == watch.Deleted })
}
