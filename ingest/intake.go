package ingest

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/batch"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wirejson"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	maxBodyBytes = 1 << 30
	// With concurrentBodies this bounds the intake's memory. Further requests wait.
	bodySortBudget   = 16 << 20
	concurrentBodies = 32
)

// Service is the HTTP intake, POST /v1/ingest/{cluster}.
func Service(env service.Env) (service.Service, error) {
	in := &intake{env: env, slots: make(chan struct{}, concurrentBodies)}
	return service.Service{Routes: map[string]http.HandlerFunc{"POST /v1/ingest/{cluster}": in.serve}}, nil
}

type intake struct {
	env   service.Env
	slots chan struct{}
}

func (in *intake) serve(w http.ResponseWriter, r *http.Request) {
	receipt, status, err := in.accept(w, r)
	in.env.Metrics.GetOrCreateCounter(fmt.Sprintf(`auditsift_ingest_http_requests_total{code="%d"}`, status)).Inc()
	if err != nil {
		in.env.Log.Warn("refused an ingest request", slog.String("cluster", r.PathValue("cluster")), slog.Int("status", status), slog.Any("cause", err))
		service.WriteError(w, status, err)
		return
	}
	in.count(receipt)
	service.WriteJSON(w, wirejson.Marshal(receipt.Input))
}

// accept answers 4xx only where sending the same again cannot help, because
// shippers drop what gets one.
func (in *intake) accept(w http.ResponseWriter, r *http.Request) (Receipt, int, error) {
	cluster := r.PathValue("cluster")
	labels, err := batch.ParseLabels(r.URL.Query()["label"])
	if err := errors.Join(subject.CheckCluster(cluster), err); err != nil {
		return Receipt{}, http.StatusBadRequest, err
	}
	select {
	case in.slots <- struct{}{}:
		defer func() { <-in.slots }()
	case <-r.Context().Done():
		return Receipt{}, http.StatusServiceUnavailable, errors.New("the intake is busy")
	}
	body := &patientBody{content: http.MaxBytesReader(w, r.Body, maxBodyBytes), connection: http.NewResponseController(w)}
	recording, err := record(Options{Config: in.env.Config.Ingest, Labels: labels}, bodySortBudget, func(walker *source.Walker) error {
		return walker.Stream(r.Context(), "", body)
	})
	switch {
	case errors.As(body.err, new(*http.MaxBytesError)):
		err = fmt.Errorf("the body is over the limit of %d MiB; send it in parts, or use auditsift ship", maxBodyBytes>>20)
		return Receipt{}, http.StatusRequestEntityTooLarge, err
	case err == nil:
	case body.err != nil, errors.As(err, new(source.Fatal)), r.Context().Err() != nil:
		return Receipt{}, http.StatusServiceUnavailable, err
	case errors.Is(err, errNoEvents):
		return Receipt{}, http.StatusBadRequest, err
	default:
		return Receipt{}, http.StatusBadRequest, fmt.Errorf("cannot read the body: %w", err)
	}
	defer recording.Close()
	receipt, err := recording.publish(r.Context(), in.env.Bus, cluster)
	if err != nil {
		return receipt, http.StatusServiceUnavailable, err
	}
	return receipt, http.StatusOK, nil
}

func (in *intake) count(receipt Receipt) {
	counter := in.env.Metrics.GetOrCreateCounter
	counter("auditsift_ingest_events_total").AddInt64(receipt.Input.Events)
	counter("auditsift_ingest_log_lines_total").AddInt64(receipt.Input.LogLines)
	counter("auditsift_ingest_batches_total").Add(receipt.Batches)
	counter("auditsift_ingest_resent_batches_total").Add(receipt.Resent)
	for reason, count := range receipt.Input.Skipped {
		counter(fmt.Sprintf(`auditsift_ingest_skipped_total{reason=%q}`, reason)).AddInt64(count)
	}
}

// patientBody waits for a slow sender but not for a stalled one, which would
// hold its slot for ever. It keeps the connection's error apart from errors in
// the content.
type patientBody struct {
	content    io.Reader
	connection *http.ResponseController
	err        error
}

func (b *patientBody) Read(p []byte) (int, error) {
	const longestStall = 30 * time.Second
	// Only test recorders lack deadlines.
	_ = b.connection.SetReadDeadline(time.Now().Add(longestStall))
	n, err := b.content.Read(p)
	_ = b.connection.SetReadDeadline(time.Time{})
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
