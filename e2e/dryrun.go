package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/auditsift/auditsift/e2e/chart"
)

// renderModes renders each mode's example as a release of that name.
func renderModes(ctx context.Context, folder chart.Folder) ([]*unstructured.Unstructured, error) {
	var all []*unstructured.Unstructured
	for _, mode := range chart.Modes {
		objects, err := folder.Render(ctx, mode, ordinaryNamespace, "--values", folder.Example(mode))
		if err != nil {
			return nil, fmt.Errorf("rendering the chart's %s mode: %w", mode, err)
		}
		all = append(all, objects...)
	}
	return all, nil
}

// applyDry has the API server validate and admit the objects. It stores none, so no controller sees them.
func (c *cluster) applyDry(ctx context.Context, objects []*unstructured.Unstructured) error {
	options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: "e2e", FieldValidation: metav1.FieldValidationStrict}
	began, refusals := time.Now(), make([]error, len(objects))
	var requests sync.WaitGroup
	for i, object := range objects {
		requests.Go(func() {
			resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
			body, err := object.MarshalJSON()
			if err == nil {
				_, err = c.admin.dynamic.Resource(resource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.ApplyPatchType, body, options)
			}
			if err != nil {
				refusals[i] = fmt.Errorf("applying the chart's %s %s: %w", object.GetKind(), object.GetName(), err)
			}
		})
	}
	requests.Wait()
	if err := errors.Join(refusals...); err != nil {
		return err
	}
	log.Printf("the API server accepted the chart's %d objects in %s", len(objects), time.Since(began).Round(time.Millisecond))
	return nil
}
