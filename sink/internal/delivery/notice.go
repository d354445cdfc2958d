package delivery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// nextNotice returns the step that announces something about auditsift itself, or nil.
func (w *worker) nextNotice(now time.Time) step {
	if w.sink.Announcer == nil || now.Before(w.noNoticeBefore) {
		return nil
	}
	if notice := w.silenceNotice(now); notice != nil {
		return notice
	}
	return w.capNotice(now)
}

// capNotice announces that the hourly cap has queued problems. It does so at most once an hour.
func (w *worker) capNotice(now time.Time) step {
	stored := w.record(queuedKey)
	if now.Sub(stored.Value.SentAt) < time.Hour {
		return nil
	}
	var backlogs []string
	for _, status := range w.dispatcher.Status().Sinks {
		// The number that is queued keeps moving until the sink has used all of its quota.
		if status.Queued > 0 && w.dispatcher.remainingQuota(now)[status.Name] <= 0 {
			backlogs = append(backlogs, text.Count(status.Queued, "problem")+" for "+status.Name)
		}
	}
	if backlogs == nil {
		return nil
	}
	message := fmt.Sprintf("auditsift has reached its cap of %d new problems an hour. Queued, worst first: %s. "+
		"auditsift problems lists them, and auditsift problems file ID sends one now.",
		w.settings.MaxNewPerHour, text.List(backlogs, len(backlogs)))
	return w.announce(stored, Record{SentAt: now}, queuedKey, message)
}

// silenceNotice announces each cluster once for each time that the cluster falls silent.
func (w *worker) silenceNotice(now time.Time) step {
	stored := w.record(silentKey)
	announced := stored.Value.Silent
	silent := w.dispatcher.SilentClusters()
	justAnnounced := now.Sub(stored.Value.SentAt) < w.settings.SilentAfter
	// After an outage of auditsift, the detectors need time to say what has arrived meanwhile.
	justStarted := now.Sub(w.started) < w.settings.SilentAfter
	if slices.Equal(silent, announced) || justAnnounced || justStarted {
		return nil
	}
	newlySilent := slices.DeleteFunc(slices.Clone(silent), func(name string) bool { return slices.Contains(announced, name) })
	if len(newlySilent) == 0 {
		// A cluster is back. Store that, so that its next silence is announced.
		stored.Exists = true
		stored.Value = Record{Silent: silent}
		return func(ctx context.Context) error { return w.save(ctx, stored) }
	}
	message := fmt.Sprintf("auditsift has judged nothing new for %s from %s: %s. "+
		"Its problems stay as they were. auditsift status tells a stopped shipper from a stopped detector.",
		text.Duration(w.settings.SilentAfter), text.Count(len(newlySilent), "cluster"), text.List(newlySilent, 10))
	return w.announce(stored, Record{Silent: silent, SentAt: now}, silentKey, message)
}

// announce returns the step that sends a notice. The step first stores the record next
// by compare-and-set, so that only one replica sends the notice. If the call fails, the
// step puts the old record back.
func (w *worker) announce(before row, next Record, kind, message string) step {
	return func(ctx context.Context) error {
		claim := before
		claim.Exists = true
		claim.Value = next
		claim, err := w.dispatcher.Records.Swap(ctx, claim)
		if err != nil {
			return err
		}
		hash := xxh3.HashString(fmt.Sprint(before.Value.SentAt.Unix(), message))
		err = w.sink.Announcer.Announce(ctx, fmt.Sprintf("auditsift-%s-%x", kind, hash), kind, message)
		if err == nil {
			return nil
		}
		w.noNoticeBefore = time.Now().Add(longestSinkPause)
		claim.Value = before.Value
		claim.Value.setFailure(err)
		claim.Value.CheckedAt = time.Now()
		_ = w.save(ctx, claim) // If this fails the notice is lost, but auditsift status shows the same facts.
		return err
	}
}

// SilentClusters returns the sorted names of the clusters that were streaming and have
// stopped. It leaves out a cluster that is muted as a whole.
func (d *Dispatcher) SilentClusters() (names []string) {
	mutes := d.ActiveMutes()
	for _, cluster := range d.View.Clusters() {
		isStreaming := cluster.LastArrival != nil && !cluster.Finished
		isSilent := isStreaming && time.Since(cluster.LastArrival.AsTime()) > d.settings().SilentAfter
		if isSilent && firstMatch(mutes, &auditsiftv1.Finding{Cluster: cluster.Name}) == nil {
			names = append(names, cluster.Name)
		}
	}
	return names
}
