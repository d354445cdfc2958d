package health

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/delivery"
)

// Forget removes a detector's checkpoints and snapshots, and withdraws all of its
// findings. If the detector still runs, it starts again from the retained events.
func (m *Monitor) Forget(ctx context.Context, detector string) error {
	// Hidden findings must go too. Otherwise they would come into view when their cause ended.
	findings := m.Dispatcher.View.FindingsOf(detector)
	checkpoints, err := m.checkpointsOf(ctx, detector)
	if err != nil {
		return err
	}
	snapshots, err := m.snapshotsOf(ctx, detector)
	if err != nil {
		return err
	}
	if len(findings)+len(checkpoints)+len(snapshots) == 0 {
		reason := fmt.Sprintf("nothing is stored of a detector %q; auditsift status lists them", detector)
		return delivery.RequestError{Status: http.StatusNotFound, Reason: reason}
	}

	for _, f := range findings {
		withdrawal := &auditsiftv1.Finding{
			Component: f.Component, Template: f.Template, State: auditsiftv1.StateWithdrawn, Revision: f.Revision,
		}
		if _, err := m.Bus.JetStream.Publish(ctx, subject.Findings(f.Cluster, detector), wire.MarshalJSON(withdrawal)); err != nil {
			return err
		}
	}
	for _, key := range checkpoints {
		if err := m.Bus.Checkpoints.Delete(ctx, key); err != nil {
			return err
		}
	}
	var failures []error
	for _, name := range snapshots {
		err := m.Bus.Snapshots.Delete(ctx, name)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// checkpointsOf returns the keys of a detector's checkpoints.
func (m *Monitor) checkpointsOf(ctx context.Context, detector string) (keys []string, err error) {
	checkpoints, err := bus.Entries(ctx, m.Bus.Checkpoints)
	for key := range checkpoints {
		if strings.HasPrefix(key, detector+".") {
			keys = append(keys, key)
		}
	}
	return keys, err
}

// snapshotsOf returns the names of a detector's snapshots.
func (m *Monitor) snapshotsOf(ctx context.Context, detector string) (names []string, err error) {
	snapshots, err := m.Bus.Snapshots.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil, nil
	}
	for _, snapshot := range snapshots {
		if strings.HasPrefix(snapshot.Name, detector+".") {
			names = append(names, snapshot.Name)
		}
	}
	return names, err
}
