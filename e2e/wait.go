package main

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// pause reports false if ctx ended first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}

type watchable interface {
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// await waits for an object to pass a test. It watches, because polling is one
// of the faults that auditsift reports.
func await[T runtime.Object](ctx context.Context, collection watchable, name string, done func(watch.EventType, T) bool) error {
	changes, err := follow(ctx, collection, name)
	if err != nil {
		return err
	}
	defer changes.Stop()
	return until(changes, done)
}

// follow yields an object as it is now, if it exists, and then each change.
func follow(ctx context.Context, collection watchable, name string) (watch.Interface, error) {
	return collection.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
}

func until[T runtime.Object](changes watch.Interface, done func(watch.EventType, T) bool) error {
	for change := range changes.ResultChan() {
		if change.Type == watch.Error {
			return apierrors.FromObject(change.Object)
		}
		if object, ok := change.Object.(T); ok && done(change.Type, object) {
			return nil
		}
	}
	return errors.New("the watch ended first")
}
