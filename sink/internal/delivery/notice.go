package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/auditsift/auditsift/internal/prose"
)

// noticeKey stands where a problem's id does in other keys, and is no such id.
const noticeKey = "queued"

// notice returns the step that announces problems queued behind the cap, at most
// once an hour, or nil.
func (q *queue) notice(now time.Time) func(context.Context) error {
	announcer, ok := q.Notifier.(Announcer)
	stored := q.desk.Records.Get(recordKey(noticeKey, q.Name))
	wait := time.Hour
	if stored.Value.Error != "" {
		wait = longestPause
	}
	if !ok || now.Sub(stored.Value.SentAt) < wait {
		return nil
	}
	var backlogs []string
	for _, status := range q.desk.Status().Sinks {
		// Until the others have gone out, the count is still moving.
		if status.Queued > 0 && status.Pending == 0 {
			backlogs = append(backlogs, prose.Count(status.Queued, "problem")+" for "+status.Name)
		}
	}
	if backlogs == nil {
		return nil
	}
	return func(ctx context.Context) error {
		stored.Exists, stored.Value = true, Record{SentAt: now}
		stored, err := q.desk.Records.Swap(ctx, stored)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("auditsift has reached its cap of %d new problems an hour. Queued, worst first: %s. "+
			"auditsift problems lists them, and auditsift problems file ID sends one now.", q.notify.MaxNewPerHour, prose.List(backlogs, len(backlogs)))
		if err = announcer.Announce(ctx, fmt.Sprint("auditsift-queued-", now.Unix()/3600), text); err != nil {
			stored.Value.failed(err)
			_, _ = q.desk.Records.Swap(ctx, stored) // Otherwise the next notice is an hour away.
		}
		return err
	}
}
