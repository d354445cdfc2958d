package delivery

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// These stand where a problem's id does in other keys, and are no such ids.
const queuedKey, silentKey, pauseKey = "queued", "silent", "pause"

// notice returns the step that announces something about auditsift itself, or nil.
func (q *queue) notice(now time.Time) func(context.Context) error {
	if _, ok := q.Notifier.(Announcer); !ok || now.Before(q.noNoticeBefore) {
		return nil
	}
	if step := q.noticeOfSilence(now); step != nil {
		return step
	}
	return q.noticeOfQueue(now)
}

// noticeOfQueue is due at most once an hour.
func (q *queue) noticeOfQueue(now time.Time) func(context.Context) error {
	stored := q.desk.Records.Get(recordKey(queuedKey, q.Name))
	if now.Sub(stored.Value.SentAt) < time.Hour {
		return nil
	}
	var backlogs []string
	for _, status := range q.desk.Status().Sinks {
		// Until the others have gone out, the count is still moving.
		if status.Queued > 0 && q.desk.room(now)[status.Name] <= 0 {
			backlogs = append(backlogs, text.Count(status.Queued, "problem")+" for "+status.Name)
		}
	}
	if backlogs == nil {
		return nil
	}
	return q.announce(stored, Record{SentAt: now}, queuedKey, fmt.Sprintf("auditsift has reached its cap of %d new problems an hour. Queued, worst first: %s. "+
		"auditsift problems lists them, and auditsift problems file ID sends one now.", q.notify.MaxNewPerHour, text.List(backlogs, len(backlogs))))
}

// noticeOfSilence names each cluster once for each time that it falls silent.
func (q *queue) noticeOfSilence(now time.Time) func(context.Context) error {
	stored, silent := q.desk.Records.Get(recordKey(silentKey, q.Name)), q.desk.SilentClusters()
	// After an outage here, the detectors need time to say what has arrived meanwhile.
	if slices.Equal(silent, stored.Value.Silent) || now.Sub(stored.Value.SentAt) < q.notify.SilentAfter || now.Sub(q.started) < q.notify.SilentAfter {
		return nil
	}
	fresh := slices.DeleteFunc(slices.Clone(silent), func(name string) bool { return slices.Contains(stored.Value.Silent, name) })
	if len(fresh) == 0 {
		return q.announce(stored, Record{Silent: silent}, silentKey, "")
	}
	return q.announce(stored, Record{Silent: silent, SentAt: now}, silentKey, fmt.Sprintf("auditsift has judged nothing new for %s from %s: %s. "+
		"Its problems stay as they were. auditsift status tells a stopped shipper from a stopped detector.",
		text.Duration(q.notify.SilentAfter), text.Count(len(fresh), "cluster"), text.List(fresh, 10)))
}

// announce takes the turn by compare-and-set, and gives it back if the call fails.
func (q *queue) announce(before row, next Record, kind, text string) func(context.Context) error {
	return func(ctx context.Context) error {
		taken := before
		taken.Exists, taken.Value = true, next
		taken, err := q.desk.Records.Swap(ctx, taken)
		if err != nil || text == "" {
			return err
		}
		id := fmt.Sprint("auditsift-", kind, "-", strconv.FormatUint(xxh3.HashString(fmt.Sprint(before.Value.SentAt.Unix(), text)), 16))
		if err = q.Notifier.(Announcer).Announce(ctx, id, kind, text); err != nil {
			taken.Value, q.noNoticeBefore = before.Value, time.Now().Add(longestPause)
			taken.Value.failed(err)
			taken.Value.LookedAt = time.Now()
			_, _ = q.desk.Records.Swap(ctx, taken) // Otherwise this notice is lost, and status still has it.
		}
		return err
	}
}

// SilentClusters names those that were streaming, have stopped, and are not muted as a whole.
func (d *Desk) SilentClusters() (names []string) {
	mutes := d.ActiveMutes()
	for _, cluster := range d.View.Clusters() {
		if cluster.LastArrival != nil && !cluster.Finished && time.Since(cluster.LastArrival.AsTime()) > d.Config.Notify.WithDefaults().SilentAfter &&
			!slices.ContainsFunc(mutes, func(m *auditsiftv1.Mute) bool { return silences(m, &auditsiftv1.Finding{Cluster: cluster.Name}) }) {
			names = append(names, cluster.Name)
		}
	}
	return names
}
