package sink_test

import (
	"context"
	"fmt"
	"go/build"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/finding/problem"
	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/sink"
	"github.com/auditsift/auditsift/sink/internal/lifecycle"
	"github.com/auditsift/auditsift/sink/internal/notify"
)

// board is a whole ticket system that delivery has never heard of. Its keys look like #1.
type board struct {
	mutex sync.Mutex
	cards []card
}

type card struct {
	fingerprint string
	// texts holds the description, and then the comments.
	texts   []string
	closure *lifecycle.Closure
}

var boardLimits = report.Limits{Rows: 5, QuoteBytes: 500, TextBytes: 2000, CommandBytes: 2000}

func (b *board) declare() notify.Sink {
	return notify.Sink{Name: "board", Kind: "board", Timeout: time.Second, Notifier: b, Tracker: b, FilesTickets: true, ClosesTickets: true}
}

func cardReceipt(index int) notify.Receipt {
	return notify.Receipt{Key: fmt.Sprint("#", index+1), URL: fmt.Sprint("https://board.invalid/", index+1)}
}

// add puts a card on the board, and returns its receipt.
func (b *board) add(c card) notify.Receipt {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.cards = append(b.cards, c)
	return cardReceipt(len(b.cards) - 1)
}

// with calls use on the card that a key names.
func (b *board) with(key string, use func(*card)) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	for i := range b.cards {
		if cardReceipt(i).Key == key {
			use(&b.cards[i])
			return nil
		}
	}
	return notify.ErrGone
}

func (b *board) Create(_ context.Context, r notify.Report) (notify.Receipt, error) {
	return b.add(card{fingerprint: r.Problem.Fingerprint, texts: []string{r.PlainText(boardLimits)}}), nil
}

func (b *board) Update(_ context.Context, receipt notify.Receipt, r notify.Report) error {
	return b.with(receipt.Key, func(c *card) {
		c.texts = append(c.texts, r.News.Text)
		if r.Close {
			c.closure = &lifecycle.Closure{At: time.Now()}
		} else if r.Reopen {
			c.closure = nil
		}
	})
}

func (*board) Check(context.Context) error { return nil }

func (b *board) Find(_ context.Context, p problem.Problem) (notify.Receipt, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if i := slices.IndexFunc(b.cards, func(c card) bool { return c.fingerprint == p.Fingerprint }); i >= 0 {
		return cardReceipt(i), nil
	}
	return notify.Receipt{}, nil
}

func (b *board) Inspect(_ context.Context, key string) (notify.Ticket, error) {
	ticket := notify.Ticket{Receipt: notify.Receipt{Key: key}}
	err := b.with(key, func(c *card) { ticket.Closure = c.closure })
	return ticket, err
}

func (*board) ParseKey(typed string) (string, error) {
	if !strings.HasPrefix(typed, "#") {
		return "", fmt.Errorf("%q is not a card such as #1", typed)
	}
	return typed, nil
}

func (b *board) Label(_ context.Context, key string, p problem.Problem) error {
	return b.with(key, func(c *card) { c.fingerprint = p.Fingerprint })
}

// expectFirstCard checks whether a card is closed, and that it has exactly one text for each phrase.
func (b *board) expectFirstCard(t *testing.T, closed bool, phrases ...string) {
	t.Helper()
	var got card
	expect.OK(t, b.with("#1", func(c *card) { got = *c }))
	expect.Equal(t, "closed", got.closure != nil, closed)
	if len(got.texts) != len(phrases) {
		t.Fatalf("the card has the texts %q, want %q", got.texts, phrases)
	}
	for i, phrase := range phrases {
		expect.Contains(t, got.texts[i], phrase)
	}
}

func TestANewTicketSystemNeedsNoChangeToTheCore(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		b := new(board)
		s.plugged = []notify.Sink{b.declare()}
		s.settings.Notify.Digest = time.Minute
		s.start()
		publish := func(cluster, state string) {
			s.publish(cluster, loopOn("4.13.8", state))
			s.pass(2 * time.Minute)
		}

		publish("a", "active")
		b.expectFirstCard(t, false, "It asks in vain.")
		publish("b", "active")
		b.expectFirstCard(t, false, "It asks in vain.", "spread")
		publish("a", "ended")
		publish("b", "ended")
		b.expectFirstCard(t, true, "It asks in vain.", "spread", "stopped")
		expect.Contains(t, s.problemsJSON(), `"key":"#1"`, `"ticketState":"closed"`)
		publish("a", "active")
		b.expectFirstCard(t, false, "It asks in vain.", "spread", "stopped", "come back")

		// A person declines the card. Delivery reads that back, and leaves the card alone.
		expect.OK(t, b.with("#1", func(c *card) { c.closure = &lifecycle.Closure{At: time.Now(), Declined: true} }))
		publish("c", "active")
		expect.Contains(t, s.problemsJSON(), `"ticketState":"declined"`)
		b.expectFirstCard(t, true, "It asks in vain.", "spread", "stopped", "come back")
	})
}

func TestLinkPicksTheTicketSystemByTheKey(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		b := new(board)
		jira := s.NewJira(t, config.JiraCloud, 0)
		s.plugged = []notify.Sink{b.declare()}
		s.settings.Notify.Hold = true
		s.start(bugs(jira))
		s.publish("a", loop("one"))
		link := func(sinkName, key string) error {
			return s.dispatcher.Link(t.Context(), s.problems()[0].Id, sinkName, key)
		}

		expect.Contains(t, link("", "nonsense"), "is not an issue key")
		expect.Contains(t, link("board", "OPS-1"), "is not a card")
		expect.Contains(t, link("other", "OPS-1"), "the config has no ticket sink other")
		expect.Contains(t, link("", "#1"), "does not exist")
		expect.OK(t, link("", b.add(card{}).Key))
		s.pass(time.Minute)
		s.expectStates("one bugs held, one board delivered")
		b.expectFirstCard(t, false, "was seen in 1 cluster")
		expect.OK(t, link("", strings.ToLower(jira.Write("by a person"))))
		s.expectStates("one bugs delivered, one board delivered")
	})
}

// expiringAlerts is a receiver that, as Alertmanager does, drops an alert that is not sent again.
type expiringAlerts struct{ sent atomic.Int32 }

func (a *expiringAlerts) Create(context.Context, notify.Report) (notify.Receipt, error) {
	a.sent.Add(1)
	return notify.Receipt{}, nil
}

func (a *expiringAlerts) Edit(context.Context, notify.Receipt, problem.Problem) error {
	a.sent.Add(1)
	return nil
}

func (*expiringAlerts) Update(context.Context, notify.Receipt, notify.Report) error { return nil }
func (*expiringAlerts) Check(context.Context) error                                 { return nil }

func TestASinkCanHaveActiveProblemsSentAgain(t *testing.T) {
	simulate(t, func(t *testing.T, s *simulation) {
		alerts := new(expiringAlerts)
		s.plugged = []notify.Sink{{Name: "alerts", Timeout: time.Second, Notifier: alerts, Editor: alerts, RefreshEvery: time.Minute}}
		s.start()
		s.publish("a", loopOn("", "active"))
		s.pass(5*time.Minute + 30*time.Second)
		expect.Equal(t, "the create and five refreshes", alerts.sent.Load(), 6)
		s.publish("a", loopOn("", "ended"))
		s.pass(10 * time.Minute)
		expect.Equal(t, "one more for the stop", alerts.sent.Load(), 7)
	})
}

func TestEveryKindOfSinkInTheConfigIsWired(t *testing.T) {
	expect.Equal(t, "kinds", slices.Sorted(maps.Keys(sink.Integrations)), slices.Sorted(slices.Values(config.SinkKinds())))
}

func TestTheCoreImportsNoIntegration(t *testing.T) {
	folders, err := filepath.Glob("internal/*")
	expect.OK(t, err)
	expect.Contains(t, folders, "delivery")
	for _, folder := range folders {
		core, err := build.ImportDir(folder, 0)
		expect.OK(t, err)
		expect.Lacks(t, core.Imports, "sink/internal/notify/")
	}
}
