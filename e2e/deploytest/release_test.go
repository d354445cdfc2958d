//go:build programs

package deploytest

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/auditsift/auditsift/e2e/chart"
)

const (
	helm        = chart.Folder(deploy + "/helm")
	releaseName = "auditsift"
	namespace   = "audit"
)

// release is what the chart rendered, in Kubernetes' own types.
type release []runtime.Object

// render fails on a field that the types do not have.
func render(t *testing.T, mode string, flags ...string) release {
	t.Helper()
	objects, err := helm.Render(t.Context(), releaseName, namespace, append([]string{"--values", helm.Example(mode)}, flags...)...)
	must(t, err)
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	var typed release
	for _, object := range objects {
		content, err := object.MarshalJSON()
		must(t, err)
		decoded, _, err := strict.Decode(content, nil, nil)
		if err != nil {
			t.Fatalf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
		typed = append(typed, decoded)
	}
	return typed
}

func all[T runtime.Object](objects release) (found []T) {
	for _, object := range objects {
		if typed, ok := object.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

// pods are by their component.
func (r release) pods() map[string]corev1.PodTemplateSpec {
	pods := map[string]corev1.PodTemplateSpec{}
	add := func(pod corev1.PodTemplateSpec) { pods[pod.Labels["app.kubernetes.io/component"]] = pod }
	for _, object := range r {
		switch workload := object.(type) {
		case *appsv1.Deployment:
			add(workload.Spec.Template)
		case *appsv1.DaemonSet:
			add(workload.Spec.Template)
		case *appsv1.StatefulSet:
			// As its controller does, add a volume for each claim.
			pod := *workload.Spec.Template.DeepCopy()
			for _, claim := range workload.Spec.VolumeClaimTemplates {
				source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
				pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: source})
			}
			add(pod)
		}
	}
	return pods
}
