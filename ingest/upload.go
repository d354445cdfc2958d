package ingest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
)

const (
	// maxBodyBytes bounds a body as it is sent, and maxExpandedBodyBytes bounds it after decompression.
	maxBodyBytes         = 1 << 30
	maxExpandedBodyBytes = 2 << 30
	// stallTimeout is how long a sender can go without sending a byte of its body.
	stallTimeout = 30 * time.Second
)

var errBodyTooLarge = source.LimitError(
	fmt.Sprintf("it is over the limit of %d MiB; send it in parts, or use auditsift ship", maxBodyBytes>>20))

// upload is one request to the HTTP intake.
type upload struct {
	*http.Request
	body *bodyReader
	// firehoseID is the request's id if the sender is Amazon Data Firehose, and is otherwise empty.
	firehoseID string
}

func newUpload(w http.ResponseWriter, r *http.Request) *upload {
	return &upload{
		Request:    r,
		body:       &bodyReader{content: http.MaxBytesReader(w, r.Body, maxBodyBytes), connection: http.NewResponseController(w)},
		firehoseID: r.Header.Get(firehoseIDHeader),
	}
}

// readInto reads the body. It fails if the body cannot be read, or has no events where events were expected.
func (up *upload) readInto(r *reader) error {
	err := up.walkBody(r)
	// Firehose gives its request id in the body as well as in a header.
	up.firehoseID = cmp.Or(up.firehoseID, r.decoder.FirehoseRequest)
	if errors.As(up.body.err, new(*http.MaxBytesError)) {
		err = errBodyTooLarge
	}
	if err != nil {
		return fmt.Errorf("cannot read the body: %w", err)
	}
	// An empty list is no mistake. Firehose and Pub/Sub would repeat a refused message for days, so a message
	// of theirs without events is accepted too. What was skipped in such a message is still counted.
	isWellFormed := up.body.bytesRead > 0 && r.collector.skips.isEmpty()
	if isWellFormed || r.decoder.SenderRetries {
		return nil
	}
	return r.collector.requireEvents()
}

// walkBody recognises a compression by the body's content. It uses the Content-Encoding
// header only for Snappy, whose block format has no magic number.
func (up *upload) walkBody(r *reader) error {
	if !strings.EqualFold(up.Header.Get("Content-Encoding"), "snappy") {
		return r.walker.Stream(up.Context(), "", up.body)
	}
	content, err := source.OpenSnappy(up.body, decode.LargeBytes, r.beforeLarge)
	if err != nil {
		return err
	}
	return r.walker.Stream(up.Context(), "", content)
}

// statusForReadError returns 413 for a body that is past a limit, 503 if sending the body again may help, and otherwise 400.
func (up *upload) statusForReadError(err error, r *reader) int {
	switch {
	case errors.As(err, new(source.LimitError)), errors.Is(err, errNoEvents) && r.collector.skips.hitALimit():
		return http.StatusRequestEntityTooLarge
	case up.body.err != nil, errors.As(err, new(source.Fatal)), up.Context().Err() != nil:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

// bodyReader reads a request's body. It waits for a slow sender, but not for a stalled sender, which would hold its slot for ever.
type bodyReader struct {
	content    io.Reader
	connection *http.ResponseController
	bytesRead  int
	// err is the connection's error, if it had any. It is kept so that it can be told apart from an error in the content.
	err error
}

func (b *bodyReader) Read(p []byte) (int, error) {
	// Setting a deadline fails only on a test's response recorder.
	_ = b.connection.SetReadDeadline(time.Now().Add(stallTimeout))
	n, err := b.content.Read(p)
	_ = b.connection.SetReadDeadline(time.Time{})
	b.bytesRead += n
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}
