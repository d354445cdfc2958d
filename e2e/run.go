package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"

	"github.com/auditsift/auditsift/e2e/chart"
)

const (
	// drainTime covers the webhook's last batch and the detectors' next report.
	drainTime = 4 * time.Second
	// deadlineMargin keeps the last poll clear of the deadline.
	deadlineMargin = time.Second
	// propagationTime lets the API server's caches take in the last roles,
	// webhooks and flow schemas, so that a fault's first request already fails.
	propagationTime = time.Second
)

func run(ctx context.Context, opts options) (err error) {
	log.SetFlags(log.Ltime | log.Lmicroseconds)
	paths, err := locatePrograms(opts.auditsift)
	if err != nil {
		return err
	}
	rendered, err := renderModes(ctx, chart.Folder(opts.helmFolder))
	if err != nil {
		return err
	}
	folder, err := newWorkspace()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.close(opts.keepFolder)) }()

	clientLog, err := os.Create(folder.log("client-go"))
	if err != nil {
		return err
	}
	defer clientLog.Close()
	klog.SetSlogLogger(slog.New(slog.NewTextHandler(clientLog, nil)))

	ctx, cancel := context.WithTimeoutCause(ctx, opts.deadline, fmt.Errorf("the deadline of %s passed", opts.deadline))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	programs := &supervisor{folder: folder, paths: paths, abort: abort}
	defer programs.killAll()

	plane, err := newControlPlane(programs, opts)
	if err != nil {
		return err
	}
	result, err := exercise(ctx, plane, rendered, opts)
	if err != nil {
		if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
			err = fmt.Errorf("%w\nbecause %w", err, cause)
		}
		return err
	}
	// Clients are still connected, so the log does not end in a wave of closed watches.
	programs.killAll()

	fmt.Print(result.report())
	if opts.recordFolder != "" {
		err = record(opts.recordFolder, opts.level, folder.log(auditLog), result.planted, plane.privateStrings())
	}
	if !result.passed() {
		err = errors.Join(err, errVerdict)
	}
	return err
}

// exercise starts everything and takes it as far as the verdict. What it starts
// keeps running until ctx ends.
func exercise(ctx context.Context, plane *controlPlane, rendered []*unstructured.Unstructured, opts options) (*verdict, error) {
	c, err := plane.start(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.createNamespaces(ctx); err != nil {
		return nil, fmt.Errorf("creating namespaces and roles: %w", err)
	}
	// This comes before the faults' webhooks, which could refuse it.
	if err := c.applyDry(ctx, rendered); err != nil {
		return nil, err
	}
	events := newJournal()
	prepared, err := prepareFaults(ctx, c, faultsAt(opts.level))
	if err != nil {
		return nil, err
	}
	log.Printf("%d faults are prepared", len(prepared))
	pause(ctx, propagationTime)
	if err := c.awaitControllers(ctx); err != nil {
		return nil, fmt.Errorf("waiting for %s: %w\n%s", controllerManager, err, plane.programs.folder.logTail(controllerManager))
	}

	duration := opts.duration
	if deadline, ok := ctx.Deadline(); ok {
		duration = min(duration, (time.Until(deadline) - drainTime - deadlineMargin).Truncate(time.Second))
	}
	if duration <= 0 {
		return nil, errors.New("start-up left no time for the faults; raise --deadline")
	}
	log.Printf("the controllers are running; the faults last %s", duration)
	if err := startOrdinaryWork(ctx, c, events); err != nil {
		return nil, err
	}
	stop := make(chan struct{})
	time.AfterFunc(duration, func() { close(stop) })
	result := &verdict{level: opts.level, duration: duration}
	for _, p := range prepared {
		result.planted = append(result.planted, p.identity())
		go p.repeat(ctx, stop, events)
	}

	result.findings, result.sightings, err = pollFindings(ctx, plane.auditsiftURL(), duration+drainTime)
	if err != nil {
		return nil, fmt.Errorf("polling for findings: %w", err)
	}
	result.starts, result.deviations = events.faultStarts(), events.deviations()
	return result, nil
}
