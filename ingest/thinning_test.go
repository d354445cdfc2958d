package ingest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/proto/subject"
)

func TestWhichPodLogLinesAreStored(t *testing.T) {
	var body strings.Builder
	// Each comes ten times a minute, for two minutes.
	for i := range 20 {
		for _, line := range []string{"I served a request", "W slow disk", "I audit trail written", "I Attempting to acquire leader lease"} {
			at := synth.Start.Add(time.Duration(i)*6*time.Second + time.Duration(len(line))*time.Millisecond)
			text := line[:1] + at.Format("0102 15:04:05.000000") + " 1 a.go:1]" + line[1:]
			fmt.Fprintf(&body, `{"time":%q,"log":%q,"kubernetes":{"namespace_name":"shop","pod_name":"cart-0","container_name":"cart"}}`+"\n", at.Format(time.RFC3339Nano), text)
		}
	}
	for cluster, test := range map[string]struct {
		keep          []string
		served, trail int
	}{
		"by-default": {nil, 2, 2},
		"by-text":    {[]string{"audit trail"}, 2, 20},
		"all":        {[]string{"*"}, 20, 20},
	} {
		t.Run(cluster, func(t *testing.T) {
			t.Parallel()
			broker := brokertest.Start(t)
			in := intake{broker.Run(config.Config{Ingest: config.Ingest{KeepLogLines: test.keep}}, ingest.Service), broker, t}
			// The first attempt's samples are not stored, so the retry has to take them again.
			in.retried(cluster, body.String())

			message, err := broker.Bus.Events.GetMsg(t.Context(), 1, jetstream.WithGetMsgSubject(subject.Events(cluster)+".*"))
			expect.OK(t, err)
			decoded, err := bus.DecodeBatch(message.Header, message.Data)
			expect.OK(t, err)
			stored := map[string]int{}
			for _, event := range decoded.Events {
				stored[event.Log.Message]++
			}
			expect.Equal(t, "stored lines", stored, map[string]int{
				"served a request": test.served, "audit trail written": test.trail, "slow disk": 20, "Attempting to acquire leader lease": 20,
			})
			total := in.stored(cluster)
			expect.Equal(t, "lines counted", total.LogLines, 80)
			expect.Equal(t, "lines not stored", total.UnstoredLogLines, int64(80-len(decoded.Events)))
		})
	}
}
