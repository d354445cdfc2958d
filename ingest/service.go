package ingest

import (
	"context"
	"fmt"
	"net/http"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/service"
)

// Service returns the service that runs the two live intakes: POST /v1/ingest/{cluster}, and the raw NATS subject.
func Service(env service.Env) (service.Service, error) {
	web := &httpIntake{
		Env:              env,
		limiter:          newLimiter(env.Config.Ingest.RateLimit),
		bodySlots:        newSlots(concurrentBodies, bodiesPerCredential, bodiesPerCluster),
		largeRecordSlots: newSlots(concurrentLargeRecords, 1, 1),
	}
	raw := &rawIntake{Env: env}
	// The counter is created now because an alert on its increase needs it to start from zero.
	env.Metrics.GetOrCreateCounter(rateLimitedMetric)
	return service.Service{
		Routes: map[string]http.HandlerFunc{auth.IngestRoute: web.serve},
		Refuse: web.refuse,
		Run:    raw.run,
	}, nil
}

// publishLive publishes a live sender's recording, counts it in the metrics, and closes it.
func publishLive(ctx context.Context, env service.Env, recording *Recording) (*Receipt, error) {
	defer recording.Close()
	receipts, err := recording.publish(ctx, env.Bus)
	if err != nil {
		return nil, err
	}
	// A live sender names its cluster, so there is exactly one receipt.
	receipt := receipts[0]
	counter := env.Metrics.GetOrCreateCounter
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
