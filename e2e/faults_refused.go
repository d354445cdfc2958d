package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func createWhatExists(ctx context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		return expectRefusal(metav1.StatusReasonAlreadyExists, create(ctx, a.CoreV1().ConfigMaps(faultNamespace), configMap(a.name)))
	}, create(ctx, a.cluster.admin.CoreV1().ConfigMaps(faultNamespace), configMap(a.name))
}

func getWhatIsAbsent(_ context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		_, err := a.CoreV1().ConfigMaps(faultNamespace).Get(ctx, "cloud-config", metav1.GetOptions{})
		return expectRefusal(metav1.StatusReasonNotFound, err)
	}, nil
}

func updateStaleCopy(ctx context.Context, a actor) (step, error) {
	stale, err := a.cluster.staleConfigMap(ctx, faultNamespace, a.name)
	return func(ctx context.Context) error {
		_, err := a.CoreV1().ConfigMaps(faultNamespace).Update(ctx, stale, metav1.UpdateOptions{})
		return expectRefusal(metav1.StatusReasonConflict, err)
	}, err
}

// staleConfigMap returns a copy from before somebody else's change.
func (c *cluster) staleConfigMap(ctx context.Context, namespace, name string) (*corev1.ConfigMap, error) {
	configMaps := c.admin.CoreV1().ConfigMaps(namespace)
	original, err := configMaps.Create(ctx, configMap(name), metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	changed := original.DeepCopy()
	changed.Data["value"] = "changed"
	_, err = configMaps.Update(ctx, changed, metav1.UpdateOptions{})
	return original, err
}

func listWithoutRole(_ context.Context, a actor) (step, error) {
	return func(ctx context.Context) error {
		_, err := a.AppsV1().Deployments(unprivilegedNamespace).List(ctx, metav1.ListOptions{})
		return expectRefusal(metav1.StatusReasonForbidden, err)
	}, nil
}

func createInvalidObject(_ context.Context, a actor) (step, error) {
	invalid := configMap(a.name)
	invalid.Data["a key with spaces"] = "value"
	return func(ctx context.Context) error {
		return expectRefusal(metav1.StatusReasonInvalid, create(ctx, a.CoreV1().ConfigMaps(faultNamespace), invalid))
	}, nil
}
