package query

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/spill"
)

const latencyPrefix = "apiserver.latency.k8s.io/"

// stats is the printer for -o stats. It prints exact percentiles of the API server's latency annotations.
type stats struct {
	headline headline
	out      io.Writer
	// latencies holds a latencyKey for each annotation of each record.
	latencies *spill.Sorter
	// counts holds how many latencies each annotation has.
	counts map[string]int64
}

func newStats(out io.Writer) *stats {
	return &stats{out: out, latencies: spill.NewSorter(sortBudget), counts: map[string]int64{}}
}

// latencyKey returns a key that sorts by annotation and then by latency. The annotation must not contain a NUL.
func latencyKey(annotation string, latency time.Duration) []byte {
	return binary.BigEndian.AppendUint64([]byte(annotation+"\x00"), uint64(latency))
}

func parseLatencyKey(key []byte) (annotation string, latency time.Duration) {
	latencyOffset := len(key) - 8
	return string(key[:latencyOffset-1]), time.Duration(binary.BigEndian.Uint64(key[latencyOffset:]))
}

func (s *stats) add(r record) error {
	s.headline.add(r.Received().UnixMicro())
	for annotation, value := range r.Details().Annotations {
		if !strings.HasPrefix(annotation, latencyPrefix) || strings.Contains(annotation, "\x00") {
			continue
		}
		latency, err := time.ParseDuration(value)
		if err != nil || latency < 0 {
			continue
		}
		s.counts[annotation]++
		if err := s.latencies.Add(latencyKey(annotation, latency), nil); err != nil {
			return err
		}
	}
	return nil
}

func (s *stats) finish() error {
	defer s.latencies.Close()
	if err := printLine(s.out, s.headline.String()); err != nil {
		return err
	}
	if len(s.counts) == 0 {
		return printLine(s.out, "No "+latencyPrefix+" annotations: the API server adds them only to requests that take over 500 ms.")
	}
	width := 0
	for annotation := range s.counts {
		width = max(width, len(annotation)+1)
	}
	// Each annotation's latencies come in ascending order, and a percentile is the value at its nearest rank.
	var rank int64
	var least, median, ninetieth time.Duration
	return s.latencies.Drain(func(key, _ []byte) error {
		annotation, latency := parseLatencyKey(key)
		count := s.counts[annotation]
		rank++
		if rank == 1 {
			least = latency
		}
		if rank == (count+1)/2 {
			median = latency
		}
		if rank == (9*count+9)/10 {
			ninetieth = latency
		}
		if rank < count {
			return nil
		}
		rank = 0
		return printLine(s.out, fmt.Sprintf("%-*s max=%s min=%s median=%s 90th=%s events=%d",
			width, annotation+":", latency, least, median, ninetieth, count))
	})
}
