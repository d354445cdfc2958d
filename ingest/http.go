package ingest

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	// These two bound the intake's memory. Further requests wait.
	concurrentBodies       = 32
	concurrentLargeRecords = 2
	// These two keep one sender from taking all of concurrentBodies.
	bodiesPerCredential = 24
	bodiesPerCluster    = 4

	firehoseIDHeader  = "X-Amz-Firehose-Request-Id"
	rateLimitedMetric = "auditsift_ingest_rate_limited_total"
)

// httpIntake serves POST /v1/ingest/{cluster}.
type httpIntake struct {
	service.Env
	limiter *limiter
	// A request holds one of bodySlots throughout, and one of largeRecordSlots from its first large record on.
	bodySlots, largeRecordSlots *slots
}

func (in *httpIntake) serve(w http.ResponseWriter, r *http.Request) {
	up := newUpload(w, r)
	receipt, status, err := in.accept(up)
	if limited, ok := errors.AsType[rateLimitError](err); ok {
		in.Metrics.GetOrCreateCounter(rateLimitedMetric).Inc()
		w.Header().Set("Retry-After", strconv.FormatInt(limited.waitSeconds(), 10))
	}
	in.respond(w, up, receipt, status, err)
}

// refuse responds to a sender that is not authorized. Fluent Bit gets 503 in place of 401 or 403. It drops
// a chunk on those two, so a mistake in rotating its token would lose events.
func (in *httpIntake) refuse(w http.ResponseWriter, r *http.Request, status int, cause error) {
	if strings.HasPrefix(r.UserAgent(), "Fluent-Bit") {
		status = http.StatusServiceUnavailable
	}
	in.respond(w, newUpload(w, r), nil, status, cause)
}

// accept reads and stores an upload, and returns the status to respond with. Apart from 429, it returns
// a 4xx status only where sending the same body again cannot help, because Fluent Bit then drops the body.
func (in *httpIntake) accept(up *upload) (*Receipt, int, error) {
	ctx := up.Context()
	cluster := up.PathValue("cluster")
	labels, labelsErr := wire.ParseLabels(up.URL.Query()["label"])
	if err := errors.Join(subject.CheckCluster(cluster), labelsErr); err != nil {
		return nil, http.StatusBadRequest, err
	}
	if up.ContentLength > maxBodyBytes {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("cannot read the body: %w", errBodyTooLarge)
	}
	if err := in.limiter.check(cluster); err != nil {
		return nil, http.StatusTooManyRequests, err
	}

	caller := service.CallerName(up.Request)
	releaseBodySlot, err := in.bodySlots.acquire(ctx, caller, cluster)
	defer releaseBodySlot()
	if err != nil {
		return nil, http.StatusServiceUnavailable, errors.New("the intake is busy")
	}
	r := newLiveReader(ctx, Options{Config: in.Config.Ingest, Cluster: cluster, Labels: labels})
	r.walker.MaxExpanded = maxExpandedBodyBytes
	releaseLargeSlot := func() {}
	defer func() { releaseLargeSlot() }()
	r.beforeLarge = sync.OnceFunc(func() {
		// acquire fails only if the request has ended, and the next read then fails too.
		releaseLargeSlot, _ = in.largeRecordSlots.acquire(ctx, caller, cluster)
	})
	readErr := up.readInto(r)
	recording, err := r.finishLive(readErr)
	if err != nil {
		return nil, up.statusForReadError(err, r), err
	}

	refund, err := in.limiter.take(cluster, r.collector.recordCount())
	if err != nil {
		recording.Close()
		return nil, http.StatusTooManyRequests, err
	}
	receipt, err := publishLive(ctx, in.Env, recording)
	if err != nil {
		// Without a refund, the retries during an outage would use up the cluster's rate limit.
		refund()
		return nil, http.StatusServiceUnavailable, err
	}
	return receipt, http.StatusOK, nil
}

// respond writes the response in the form that the sender expects. receipt is used only if err is nil.
func (in *httpIntake) respond(w http.ResponseWriter, up *upload, receipt *Receipt, status int, err error) {
	if up.firehoseID != "" && status == http.StatusRequestEntityTooLarge {
		// 413 is the only status on which Firehose drops a batch without writing it to its backup.
		status = http.StatusBadRequest
	}
	in.Metrics.GetOrCreateCounter(fmt.Sprintf(`auditsift_ingest_http_requests_total{code="%d"}`, status)).Inc()
	if err != nil {
		const maxClusterBytes = 253
		cluster := text.Clip(up.PathValue("cluster"), maxClusterBytes)
		in.Log.Warn("refused an ingest request", slog.String("cluster", cluster), slog.Int("status", status), slog.Any("cause", err))
	}
	switch {
	case up.firehoseID != "":
		respondToFirehose(w, status, up.firehoseID, err)
	case err != nil:
		service.WriteError(w, status, err)
	default:
		service.WriteJSON(w, status, wire.MarshalJSON(receipt.Input))
	}
}

func respondToFirehose(w http.ResponseWriter, status int, requestID string, err error) {
	const maxErrorBytes = 8000
	response := struct {
		RequestID string `json:"requestId"`
		Timestamp int64  `json:"timestamp"`
		Error     string `json:"errorMessage,omitempty"`
	}{RequestID: requestID, Timestamp: time.Now().UnixMilli()}
	if err != nil {
		response.Error = text.Clip(err.Error(), maxErrorBytes)
	}
	service.WriteJSON(w, status, response)
}
