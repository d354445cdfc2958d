package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/finding/problem"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// messageContent sums up what the first message about a problem says, so that a
// comparison shows whether the message needs an edit.
type messageContent struct {
	// Status holds the state, the severity and the linked tickets. A change is shown
	// without waiting for a digest.
	Status string `json:"standing"`
	// Figures holds the counts and the scope. They change all the time, so a change waits
	// for a digest.
	Figures string `json:"figures"`
}

func contentOf(p problem.Problem) messageContent {
	status := []string{p.State, p.Severity}
	for _, d := range p.Deliveries {
		if d.Url != "" {
			status = append(status, d.Key)
		}
	}
	return messageContent{Status: strings.Join(status, " "), Figures: fmt.Sprint(p.Count, " ", len(p.Clusters), " ", p.Scope.GetText())}
}

// editIsDue reports whether the first message about a problem has to be rewritten.
func (w *worker) editIsDue(p RoutedProblem, record Record, now time.Time) bool {
	if w.sink.Editor == nil || record.Reported == nil {
		return false
	}
	// The message shows a withdrawal only after the news of it has been sent.
	if p.State == auditsiftv1.StateWithdrawn && record.Reported.State != p.State {
		return false
	}
	age := now.Sub(record.ShownAt)
	if w.sink.RefreshEvery > 0 && age >= w.sink.RefreshEvery && p.unmuted.State == auditsiftv1.StateActive {
		return true
	}
	current := contentOf(p.unmuted)
	if current.Status != record.Shown.Status {
		return true
	}
	// The message must not lag behind a reply to it. News that arrived within one call's
	// time of the create is the create itself, and no reply.
	hasNewerReply := record.ReportedAt.After(record.ShownAt) && record.ReportedAt.Sub(record.CreatedAt) > w.sink.Timeout
	return current.Figures != record.Shown.Figures && (hasNewerReply || age >= w.settings.Digest)
}

// edit rewrites the first message. It stores no intent, since editing twice does no harm.
func (w *worker) edit(ctx context.Context, p RoutedProblem, stored row) error {
	record := &stored.Value
	err := w.sink.Editor.Edit(ctx, record.receipt(), withLastTitle(p.unmuted, *record.Reported))
	record.clearFailure()
	if err != nil {
		record.setFailure(err)
	} else {
		record.setShown(p.unmuted)
	}
	saveErr := w.save(ctx, stored)
	return cmp.Or(err, saveErr)
}
