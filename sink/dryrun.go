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

	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/notify"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

// DryRun is [Service] with every call printed instead of made. It changes nothing in the
// store, needs no credentials and serves no API. If done is not nil, DryRun prints what
// is due, calls done, and prints no more.
func DryRun(out io.Writer, done func()) func(service.Env) (service.Service, error) {
	return func(env service.Env) (service.Service, error) {
		dispatcher := newDispatcher(new(tracker.View), env.Config, nil)
		output := &dryRunOutput{out: out}
		for i, declared := range dispatcher.Sinks {
			dispatcher.Sinks[i] = printing(declared, output)
		}
		return service.Service{Run: func(ctx context.Context, ready func()) error {
			group, ctx := errgroup.WithContext(ctx)
			storeLoaded := make(chan struct{})
			streamRead := make(chan struct{})
			group.Go(func() error { return watchStore(ctx, env, dispatcher, func() { close(storeLoaded) }) })
			group.Go(func() error {
				return dispatcher.View.Peek(ctx, env.Bus.Findings, sync.OnceFunc(func() { close(streamRead) }))
			})
			if !await(ctx, storeLoaded) || !await(ctx, streamRead) {
				return group.Wait()
			}
			ready()
			quiet := slog.New(slog.DiscardHandler)
			if done == nil {
				dispatcher.Run(ctx, quiet, env.Metrics)
				return group.Wait()
			}
			dispatcher.Drain(ctx, quiet, false)
			output.write(fmt.Sprintf("%s would be sent. %s", text.Count(output.entries, "message"), describeBacklog(dispatcher.Status())))
			done()
			return group.Wait()
		}}, nil
	}
}

func describeBacklog(status *auditsiftv1.Status) string {
	var sentences []string
	for _, each := range status.Sinks {
		if each.Held+each.Queued > 0 {
			sentences = append(sentences, fmt.Sprintf("For %s, %d would be held and %d queued.", each.Name, each.Held, each.Queued))
		}
	}
	return strings.Join(sentences, " ")
}

// dryRunOutput is the writer that all sinks of a dry run share.
type dryRunOutput struct {
	mutex   sync.Mutex
	out     io.Writer
	entries int
}

func (o *dryRunOutput) write(entry string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.entries++
	fmt.Fprintln(o.out, strings.TrimSpace(entry)+"\n")
}

// printing returns a sink that prints in place of each call. It neither reads tickets
// back nor edits messages.
func printing(declared notify.Sink, output *dryRunOutput) notify.Sink {
	p := printer{sink: declared, output: output}
	declared.Notifier, declared.Announcer = p, p
	declared.Tracker, declared.Editor = nil, nil
	declared.Pace = 0
	return declared
}

// printer stands in for one sink in a dry run.
type printer struct {
	sink   notify.Sink
	output *dryRunOutput
}

func (p printer) Create(_ context.Context, r notify.Report) (notify.Receipt, error) {
	description := p.describe(r)
	p.print(description.Action+": problem "+r.Problem.Id, description.Body)
	return notify.Receipt{}, nil
}

func (p printer) Update(_ context.Context, receipt notify.Receipt, r notify.Report) error {
	action := "send news (" + string(r.News.Kind) + ")"
	if receipt.Key != "" {
		action += " to " + receipt.Key
	}
	p.print(action+": problem "+r.Problem.Id, p.describe(r).Body)
	return nil
}

func (p printer) Announce(_ context.Context, _, _, message string) error {
	p.print("announce: "+message, "")
	return nil
}

func (printer) Check(context.Context) error { return nil }

// describe returns the sink's description of a report, with the defaults filled in.
func (p printer) describe(r notify.Report) notify.Description {
	var description notify.Description
	if p.sink.Describe != nil {
		description = p.sink.Describe(r)
	}
	description.Action = cmp.Or(description.Action, "post")
	description.Body = cmp.Or(description.Body, text.SafeLine(r.Problem.Title)+"\n"+text.SafeLine(r.News.Text))
	return description
}

func (p printer) print(action, body string) {
	heading := fmt.Sprintf("== %s (%s) would %s", p.sink.Name, p.sink.Kind, action)
	p.output.write(text.SafeLine(heading) + "\n" + body)
}
