package delivery

import (
	"fmt"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// Status returns the counts and the most pressing error of each sink.
func (d *Dispatcher) Status() *auditsiftv1.Status {
	status := &auditsiftv1.Status{Now: timestamppb.Now(), Hold: d.Config.Notify.Hold}
	for _, sink := range d.Sinks {
		status.Sinks = append(status.Sinks, d.sinkStatus(sink))
	}
	return status
}

func (d *Dispatcher) sinkStatus(sink notify.Sink) *auditsiftv1.SinkStatus {
	status := &auditsiftv1.SinkStatus{Name: sink.Name, Kind: sink.Kind, FilesTickets: sink.FilesTickets, LinksTickets: sink.Tracker != nil}
	var worst *auditsiftv1.Delivery
	for _, p := range d.Problems() {
		own := p.Delivery(sink.Name)
		switch own.GetState() {
		case "", auditsiftv1.DeliveryMuted:
			continue
		case auditsiftv1.DeliveryDelivered:
			status.Delivered++
		case auditsiftv1.DeliveryQueued:
			status.Queued++
		case auditsiftv1.DeliveryHeld:
			status.Held++
			continue
		default:
			status.Pending++
		}
		if own.Error != "" && p.Mute == nil && (worst == nil || isMorePressing(own, worst)) {
			worst = own
		}
	}
	if worst == nil {
		worst = d.failedNotice(sink)
	}
	status.Error, status.Remedy = worst.GetError(), worst.GetRemedy()
	return status
}

// isMorePressing compares two failed deliveries. A refusal that someone must mend
// outranks a failure that may pass. Otherwise the later failure wins.
func isMorePressing(a, b *auditsiftv1.Delivery) bool {
	if (a.Remedy != "") != (b.Remedy != "") {
		return a.Remedy != ""
	}
	return a.SentAt.AsTime().After(b.SentAt.AsTime())
}

// failedNotice returns the error of a notice that the sink has just failed to send, or nil.
func (d *Dispatcher) failedNotice(sink notify.Sink) *auditsiftv1.Delivery {
	for _, kind := range []string{queuedKey, silentKey} {
		notice := d.record(kind, sink.Name).Value
		if notice.Error != "" && time.Since(notice.CheckedAt) < 2*longestProblemPause {
			return notice.toDelivery("")
		}
	}
	return nil
}

// RegisterMetrics adds each sink's gauges to set. The gauges are read from the records,
// so every replica reports the same values.
func (d *Dispatcher) RegisterMetrics(set *metrics.Set) {
	for _, sink := range d.Sinks {
		set.NewGauge(metricName(sink, "pending_problems"), func() float64 { return float64(d.sinkStatus(sink).Pending) })
		set.NewGauge(metricName(sink, "queued_problems"), func() float64 { return float64(d.sinkStatus(sink).Queued) })
		set.NewGauge(metricName(sink, "held_problems"), func() float64 { return float64(d.sinkStatus(sink).Held) })
		set.NewGauge(metricName(sink, "refused"), func() float64 {
			if d.sinkStatus(sink).Remedy != "" {
				return 1
			}
			return 0
		})
	}
}

func metricName(sink notify.Sink, name string) string {
	return fmt.Sprintf(`auditsift_sink_%s{sink=%q}`, name, subject.Escape(sink.Name))
}
