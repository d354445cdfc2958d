package sink

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/delivery"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify/jira"
	"github.com/auditsift/auditsift/sink/internal/notify/remote"
	"github.com/auditsift/auditsift/sink/internal/notify/slack"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// DryRun is [Service] with every call printed instead of made. It changes nothing
// in the store, needs no credentials and takes no orders. If done is not nil, it
// is called once all that is due has been printed.
func DryRun(out io.Writer, done func()) func(service.Env) (service.Service, error) {
	return func(env service.Env) (service.Service, error) {
		desk, paper := newDesk(new(tracker.View), env.Config), &paper{out: out}
		for i, each := range desk.Sinks {
			desk.Sinks[i].Notifier, desk.Sinks[i].Pace = printer{paper, each.Sink}, 0
		}
		return service.Service{Run: func(ctx context.Context, ready func()) error {
			group, ctx := errgroup.WithContext(ctx)
			loaded, read := make(chan struct{}), make(chan struct{})
			group.Go(func() error { return follow(ctx, env, desk, func() { close(loaded) }) })
			group.Go(func() error { return desk.View.Peek(ctx, env.Bus.Findings, sync.OnceFunc(func() { close(read) })) })
			for _, step := range []chan struct{}{loaded, read} {
				select {
				case <-step:
				case <-ctx.Done():
					return group.Wait()
				}
			}
			ready()
			quiet := slog.New(slog.DiscardHandler)
			if done != nil {
				desk.Drain(ctx, quiet, false)
				paper.write(fmt.Sprintf("%s would be sent. %s", text.Count(paper.calls, "message"), backlog(desk.Status())))
				done()
				return group.Wait()
			}
			for _, each := range desk.Sinks {
				group.Go(func() error {
					desk.Run(ctx, each, quiet, env.Metrics)
					return nil
				})
			}
			return group.Wait()
		}}, nil
	}
}

func backlog(status *auditsiftv1.Status) string {
	var sentences []string
	for _, each := range status.Sinks {
		if each.Held+each.Queued > 0 {
			sentences = append(sentences, fmt.Sprintf("For %s, %d would be held and %d queued.", each.Name, each.Held, each.Queued))
		}
	}
	return strings.Join(sentences, " ")
}

// paper is where all sinks print.
type paper struct {
	mutex sync.Mutex
	out   io.Writer
	calls int
}

func (p *paper) write(text string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.calls++
	fmt.Fprintln(p.out, strings.TrimSpace(text)+"\n")
}

type printer struct {
	*paper
	config.Sink
}

func (p printer) Create(_ context.Context, r delivery.Report) (delivery.Receipt, error) {
	what := "post"
	if p.Jira != nil {
		what = "create a ticket in " + cmp.Or(r.Filing.Project, p.Jira.Project)
		if r.Filing.Assignee != "" {
			what += " for " + r.Filing.Assignee
		}
		if len(r.Filing.Components) > 0 {
			what += ", under " + strings.Join(r.Filing.Components, ", ")
		}
		if len(r.Filing.Fields) > 0 {
			what += ", with " + string(remote.JSON(r.Filing.Fields))
		}
		what += ", unless one has its label"
	}
	p.show(what, r)
	return delivery.Receipt{}, nil
}

func (p printer) Update(_ context.Context, receipt delivery.Receipt, r delivery.Report) error {
	p.show(strings.TrimSuffix("send news ("+string(r.News.Kind)+") to "+receipt.Key, " to "), r)
	return nil
}

func (p printer) Announce(_ context.Context, _, _, phrase string) error {
	p.write(text.Line(fmt.Sprintf("== %s (%s) would announce: %s", p.Name, p.Kind(), phrase)))
	return nil
}

func (printer) Check(context.Context) error { return nil }

func (p printer) show(what string, r delivery.Report) {
	var body strings.Builder
	body.WriteString(text.Line(fmt.Sprintf("== %s (%s) would %s: problem %s", p.Name, p.Kind(), what, r.Problem.Id)) + "\n")
	switch {
	case p.Jira != nil:
		var phrase report.Text
		phrase.Document(delivery.Document(r, jira.Limits), r.Problem.Problem)
		_ = phrase.Flush(&body) // A builder takes everything.
	case p.Slack != nil && r.News.Kind == lifecycle.Created:
		body.WriteString(slack.Words(r.Problem))
	default:
		body.WriteString(text.Line(r.Problem.Title) + "\n" + text.Line(r.News.Text))
	}
	p.write(body.String())
}
