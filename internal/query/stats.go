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

// stats gives exact percentiles of the API server's latency annotations.
type stats struct {
	headline
	out io.Writer
	// values are keyed by annotation and then by duration.
	values *spill.Sorter
	counts map[string]int64
}

func newStats(out io.Writer) *stats {
	return &stats{out: out, values: spill.NewSorter(sortBudget), counts: map[string]int64{}}
}

const durationBytes = 8

func (s *stats) add(r record) error {
	s.note(r.Received().UnixMicro())
	for name, text := range r.Details().Annotations {
		if !strings.HasPrefix(name, latencyPrefix) || strings.Contains(name, "\x00") {
			continue
		}
		if latency, err := time.ParseDuration(text); err == nil && latency >= 0 {
			s.counts[name]++
			if err := s.values.Add(binary.BigEndian.AppendUint64([]byte(name+"\x00"), uint64(latency)), nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stats) finish() error {
	defer s.values.Close()
	if err := printLine(s.out, s.String()); err != nil {
		return err
	}
	width := 0
	for name := range s.counts {
		width = max(width, len(name)+1)
	}
	if width == 0 {
		return printLine(s.out, "No "+latencyPrefix+" annotations: the API server adds them only to requests that take over 500 ms.")
	}
	var rank int64
	var least, median, ninetieth time.Duration
	return s.values.Drain(func(key, _ []byte) error {
		name, latency := string(key[:len(key)-durationBytes-1]), time.Duration(binary.BigEndian.Uint64(key[len(key)-durationBytes:]))
		count := s.counts[name]
		// A percentile is the value at its nearest rank.
		if rank++; rank == 1 {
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
		return printLine(s.out, fmt.Sprintf("%-*s max=%s min=%s median=%s 90th=%s events=%d", width, name+":", latency, least, median, ninetieth, count))
	})
}
