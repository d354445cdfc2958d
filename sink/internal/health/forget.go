package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/delivery"
)

// Forget removes a detector's checkpoints and snapshots, and withdraws its findings.
// One that still runs starts again from the retained events.
func (m *Monitor) Forget(ctx context.Context, detector string) error {
	checkpoints, err := bus.Entries(ctx, m.Bus.Checkpoints)
	if err != nil {
		return err
	}
	maps.DeleteFunc(checkpoints, func(key string, _ []byte) bool { return !strings.HasPrefix(key, detector+".") })
	findings := slices.DeleteFunc(slices.Clone(m.Desk.View.Fleet().Findings), func(f *auditsiftv1.Finding) bool { return f.Detector != detector })
	if len(checkpoints)+len(findings) == 0 {
		return delivery.Refusal{Status: http.StatusNotFound, Reason: fmt.Sprintf("nothing is stored of a detector %q; auditsift status lists them", detector)}
	}
	for _, f := range findings {
		withdrawal := &auditsiftv1.Finding{Component: f.Component, Template: f.Template, State: auditsiftv1.StateWithdrawn, Revision: f.Revision}
		if _, err := m.Bus.JetStream.Publish(ctx, subject.Findings(f.Cluster, detector), wire.MarshalJSON(withdrawal)); err != nil {
			return err
		}
	}
	for key := range checkpoints {
		if err := m.Bus.Checkpoints.Delete(ctx, key); err != nil {
			return err
		}
	}
	snapshots, err := m.Bus.Snapshots.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil
	}
	for _, snapshot := range snapshots {
		if strings.HasPrefix(snapshot.Name, detector+".") {
			err = errors.Join(err, m.Bus.Snapshots.Delete(ctx, snapshot.Name))
		}
	}
	return err
}
