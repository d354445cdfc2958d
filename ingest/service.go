package ingest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/service"
)

// Service is the live intakes: POST /v1/ingest/{cluster}, and the raw subject.
func Service(env service.Env) (service.Service, error) {
	web := &httpIntake{
		Env: env, limiter: newLimiter(env.Config.Ingest.RateLimit),
		slots: newSlots(concurrentBodies, bodiesPerCredential, bodiesPerCluster), largeSlots: newSlots(concurrentLargeRecords, 1, 1),
	}
	// An alert on its increase needs it to start from zero.
	env.Metrics.GetOrCreateCounter(rateLimitedMetric)
	return service.Service{
		Routes: map[string]http.HandlerFunc{auth.IngestRoute: web.serve},
		Refuse: web.refuse,
		Run:    (&rawIntake{Env: env}).run,
	}, nil
}

// store publishes what a live sender sent, and closes the recording.
func store(ctx context.Context, env service.Env, recording *Recording) (*Receipt, error) {
	defer recording.Close()
	receipts, err := recording.publish(ctx, env.Bus)
	if err != nil {
		return nil, err
	}
	receipt, counter := receipts[0], env.Metrics.GetOrCreateCounter
	counter("auditsift_ingest_events_total").AddInt64(receipt.Input.Events)
	counter("auditsift_ingest_log_lines_total").AddInt64(receipt.Input.LogLines)
	counter("auditsift_ingest_unstored_log_lines_total").AddInt64(receipt.Input.UnstoredLogLines)
	counter("auditsift_ingest_batches_total").Add(receipt.Batches)
	counter("auditsift_ingest_resent_batches_total").Add(receipt.Resent)
	for reason, count := range receipt.Input.Skipped {
		counter(fmt.Sprintf(`auditsift_ingest_skipped_total{reason=%q}`, reason)).AddInt64(count)
	}
	return receipt, nil
}
