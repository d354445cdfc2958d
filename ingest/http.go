package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	maxBodyBytes         = 1 << 30
	maxExpandedBodyBytes = 2 << 30
	// These bound the intake's memory. Further requests wait.
	concurrentBodies, concurrentLargeRecords = 32, 2
	// These leave room for the other senders.
	bodiesPerCredential, bodiesPerCluster = 24, 4

	firehoseIDHeader  = "X-Amz-Firehose-Request-Id"
	rateLimitedMetric = "auditsift_ingest_rate_limited_total"
)

var errBodyTooLarge = source.LimitError(fmt.Sprintf("it is over the limit of %d MiB; send it in parts, or use auditsift ship", maxBodyBytes>>20))

type httpIntake struct {
	service.Env
	slots, largeSlots *slots
	limiter           *limiter
}

// upload is one request on its way through the intake.
type upload struct {
	*http.Request
	body *patientBody
	// firehoseID is set if the sender is Amazon Data Firehose.
	firehoseID string
}

func (in *httpIntake) serve(w http.ResponseWriter, r *http.Request) {
	up := &upload{
		Request: r, firehoseID: r.Header.Get(firehoseIDHeader),
		body: &patientBody{content: http.MaxBytesReader(w, r.Body, maxBodyBytes), connection: http.NewResponseController(w)},
	}
	receipt, status, err := in.accept(up)
	if over, is := errors.AsType[overLimit](err); is {
		in.Metrics.GetOrCreateCounter(rateLimitedMetric).Inc()
		w.Header().Set("Retry-After", strconv.FormatInt(over.seconds(), 10))
	}
	in.answer(w, up, receipt, status, err)
}

// refuse answers a sender that was not let in. Fluent Bit drops a chunk on 401 and
// 403, so a slip in rotating its token would lose events.
func (in *httpIntake) refuse(w http.ResponseWriter, r *http.Request, status int, cause error) {
	if strings.HasPrefix(r.UserAgent(), "Fluent-Bit") {
		status = http.StatusServiceUnavailable
	}
	in.answer(w, &upload{Request: r, firehoseID: r.Header.Get(firehoseIDHeader)}, nil, status, cause)
}

func (in *httpIntake) answer(w http.ResponseWriter, up *upload, receipt *Receipt, status int, err error) {
	if up.firehoseID != "" && status == http.StatusRequestEntityTooLarge {
		// This is the one status on which Firehose drops a batch without its backup.
		status = http.StatusBadRequest
	}
	in.Metrics.GetOrCreateCounter(fmt.Sprintf(`auditsift_ingest_http_requests_total{code="%d"}`, status)).Inc()
	if err != nil {
		in.Log.Warn("refused an ingest request", slog.String("cluster", text.Clip(up.PathValue("cluster"), 253)), slog.Int("status", status), slog.Any("cause", err))
	}
	switch {
	case up.firehoseID != "":
		answerFirehose(w, status, up.firehoseID, err)
	case err != nil:
		service.WriteError(w, status, err)
	default:
		service.WriteJSON(w, status, wire.MarshalJSON(receipt.Input))
	}
}

func answerFirehose(w http.ResponseWriter, status int, id string, err error) {
	answer := struct {
		RequestID string `json:"requestId"`
		Timestamp int64  `json:"timestamp"`
		Error     string `json:"errorMessage,omitempty"`
	}{RequestID: id, Timestamp: time.Now().UnixMilli()}
	if err != nil {
		answer.Error = text.Clip(err.Error(), 8000)
	}
	service.WriteJSON(w, status, answer)
}

// accept answers 4xx only where sending the same again cannot help, because
// Fluent Bit drops what gets one other than 429.
func (in *httpIntake) accept(up *upload) (*Receipt, int, error) {
	cluster := up.PathValue("cluster")
	labels, err := wire.ParseLabels(up.URL.Query()["label"])
	if err := errors.Join(subject.CheckCluster(cluster), err); err != nil {
		return nil, http.StatusBadRequest, err
	}
	if up.ContentLength > maxBodyBytes {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("cannot read the body: %w", errBodyTooLarge)
	}
	if err := in.limiter.check(cluster); err != nil {
		return nil, http.StatusTooManyRequests, err
	}
	caller := service.CallerName(up.Request)
	releaseSlot, err := in.slots.acquire(up.Context(), caller, cluster)
	defer releaseSlot()
	if err != nil {
		return nil, http.StatusServiceUnavailable, errors.New("the intake is busy")
	}
	read := newLiveReader(up.Context(), Options{Config: in.Config.Ingest, Cluster: cluster, Labels: labels})
	read.walker.MaxExpanded = maxExpandedBodyBytes
	release := func() {}
	defer func() { release() }()
	read.beforeLarge = sync.OnceFunc(func() {
		release, _ = in.largeSlots.acquire(up.Context(), caller, cluster) // If the request has ended, the next read fails.
	})
	recording, err := read.finishLive(up.readInto(read))
	if err != nil {
		return nil, up.statusFor(err, read), err
	}
	refund, err := in.limiter.take(cluster, read.collected.records())
	if err != nil {
		recording.Close()
		return nil, http.StatusTooManyRequests, err
	}
	receipt, err := store(up.Context(), in.Env, recording)
	if err != nil {
		// Otherwise the retries during an outage would use up the allowance.
		refund()
		return nil, http.StatusServiceUnavailable, err
	}
	return receipt, http.StatusOK, nil
}

// readInto goes by content, except for the one encoding that has no mark.
func (up *upload) readInto(read *reader) (err error) {
	content := io.Reader(up.body)
	if strings.EqualFold(up.Header.Get("Content-Encoding"), "snappy") {
		content, err = source.OpenSnappy(content, decode.LargeBytes, read.beforeLarge)
	}
	if err == nil {
		err = read.walker.Stream(up.Context(), "", content)
	}
	if errors.As(up.body.err, new(*http.MaxBytesError)) {
		err = errBodyTooLarge
	}
	if up.firehoseID = cmp.Or(up.firehoseID, read.decoder.FirehoseRequest); err != nil {
		return fmt.Errorf("cannot read the body: %w", err)
	}
	// An empty list is no mistake, and Firehose and Pub/Sub would repeat a message
	// without events for days. What they skipped is still counted.
	if read.decoder.Redelivers || up.body.bytes > 0 && read.collected.skippedNothing() {
		return nil
	}
	return read.collected.requireEvents()
}

func (up *upload) statusFor(err error, read *reader) int {
	switch {
	case errors.As(err, new(source.LimitError)), errors.Is(err, errNoEvents) && read.collected.hitALimit():
		return http.StatusRequestEntityTooLarge
	case up.body.err != nil, errors.As(err, new(source.Fatal)), up.Context().Err() != nil:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// patientBody waits for a slow sender but not for a stalled one, which would
// hold its slot for ever. It keeps the connection's error apart from errors in
// the content.
type patientBody struct {
	content    io.Reader
	connection *http.ResponseController
	bytes      int
	err        error
}

func (b *patientBody) Read(p []byte) (int, error) {
	const longestStall = 30 * time.Second
	// Only test recorders lack deadlines.
	_ = b.connection.SetReadDeadline(time.Now().Add(longestStall))
	n, err := b.content.Read(p)
	_ = b.connection.SetReadDeadline(time.Time{})
	if b.bytes += n; err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
