package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/proto/subject"
)

const (
	// relayBacklogBytes is what one credential can have waiting on each of its two subjects.
	relayBacklogBytes = 4 * maxPayload
	// maxIDBytes fits the longest escaped cluster name and a hash. The stream holds ids in memory.
	maxIDBytes = 1024
)

// inbox is short and plain, as it becomes part of a subject in the store's account.
var inbox = regexp.MustCompile(`^_INBOX(\.[\w-]{1,64}){1,4}$`)

// relays carry messages from ingest credentials' accounts to the store's, and the
// acknowledgements back. NATS permissions alone would not do: they match only whole
// tokens, and say nothing of reply subjects and headers, which the server acts on
// with its own rights.
type relays struct {
	server nats.InProcessConnProvider
	log    *slog.Logger

	mutex        sync.Mutex
	store        *nats.Conn
	byCredential map[string]*relay
}

// start returns once a credential's relay is listening.
func (all *relays) start(caller auth.Caller) (err error) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byCredential[caller.Name] != nil {
		return nil
	}
	if all.store == nil {
		if all.store, err = all.connect(""); err != nil {
			return err
		}
	}
	r := &relay{caller: caller, store: all.store, answers: all.store.NewInbox() + ".", log: all.log, logRefusal: rate.Sometimes{Interval: time.Minute}}
	if r.senders, err = all.connect(caller.Name); err != nil {
		return err
	}
	if err := r.listen(); err != nil {
		r.senders.Close()
		return err
	}
	all.byCredential[caller.Name] = r
	return nil
}

// connect joins a credential's account, or with no name the store's.
func (all *relays) connect(credential string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(all.server), nats.UserInfo(credential, ""), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			all.log.Error("a credential's messages are being lost", slog.String("credential", credential), slog.Any("cause", err))
		}))
}

// losses are the messages that all the relays have refused, and had no room for.
func (all *relays) losses() (refused, dropped uint64) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	for _, r := range all.byCredential {
		refused += r.refused.Load()
		for _, backlog := range r.backlogs {
			// The error handler hears once of a whole run of them. This fails only after close.
			if count, err := backlog.Dropped(); err == nil {
				dropped += uint64(count)
			}
		}
	}
	return refused, dropped
}

func (all *relays) close() {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	for _, r := range all.byCredential {
		r.senders.Close()
	}
	if all.store != nil {
		all.store.Close()
	}
}

type relay struct {
	caller         auth.Caller
	senders, store *nats.Conn
	// answers goes before a sender's reply subject, so that nothing need be remembered of a message.
	answers string
	log     *slog.Logger
	// logRefusal keeps a sender from flooding the log.
	logRefusal rate.Sometimes
	refused    atomic.Uint64
	backlogs   []*nats.Subscription
}

func (r *relay) listen() error {
	for wildcard, rewrite := range map[string]func(*nats.Msg) (string, *nats.Msg, error){subject.AllEvents: rewriteBatch, subject.AllRaw: rewriteRaw} {
		subscription, err := r.senders.Subscribe(wildcard, func(sent *nats.Msg) {
			cluster, clean, err := rewrite(sent)
			if err == nil {
				err = r.caller.CheckIngest(cluster)
			}
			r.forward(clean, sent.Reply, err)
		})
		if err == nil {
			err = subscription.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, relayBacklogBytes)
		}
		if err != nil {
			return err
		}
		r.backlogs = append(r.backlogs, subscription)
	}
	_, err := r.store.Subscribe(r.answers+">", func(answer *nats.Msg) {
		// A sender that gets no answer sends again.
		_ = r.senders.PublishMsg(&nats.Msg{Subject: strings.TrimPrefix(answer.Subject, r.answers), Header: answer.Header, Data: answer.Data})
	})
	return errors.Join(err, r.senders.Flush())
}

// forward answers a refusal as a stream would.
func (r *relay) forward(clean *nats.Msg, reply string, refusal error) {
	wantsAnswer := inbox.MatchString(reply)
	if refusal == nil {
		if wantsAnswer {
			clean.Reply = r.answers + reply
		}
		_ = r.store.PublishMsg(clean) // A sender that gets no answer sends again.
		return
	}
	r.refused.Add(1)
	r.logRefusal.Do(func() {
		r.log.Warn("refused a NATS message", slog.String("credential", r.caller.Name), slog.Any("cause", refusal))
	})
	if wantsAnswer {
		answer, _ := json.Marshal(map[string]jetstream.APIError{"error": {Code: http.StatusForbidden, Description: refusal.Error()}})
		_ = r.senders.Publish(reply, answer) // It would be refused again.
	}
}

// rewriteBatch keeps only the headers of the wire contract.
func rewriteBatch(sent *nats.Msg) (cluster string, clean *nats.Msg, err error) {
	if cluster, err = subject.ParseEvents(sent.Subject); err != nil {
		return "", nil, err
	}
	clean = &nats.Msg{Subject: subject.Events(cluster), Header: nats.Header{}, Data: sent.Data}
	for _, name := range []string{subject.SchemaHeader, subject.EncodingHeader} {
		if value := sent.Header.Get(name); value != "" {
			clean.Header.Set(name, value)
		}
	}
	if id := bus.BatchID(cluster, sent.Header.Get(nats.MsgIdHdr)); len(id) > maxIDBytes {
		return "", nil, fmt.Errorf("%s is over %d bytes, with its cluster", nats.MsgIdHdr, maxIDBytes)
	} else if id != "" {
		clean.Header.Set(nats.MsgIdHdr, id)
	}
	return cluster, clean, nil
}

// rewriteRaw escapes the name, so that the intake cannot read it in any other way.
func rewriteRaw(sent *nats.Msg) (cluster string, clean *nats.Msg, err error) {
	cluster, err = subject.ParseRaw(sent.Subject)
	return cluster, &nats.Msg{Subject: strings.TrimSuffix(subject.AllRaw, ">") + subject.Escape(cluster), Data: sent.Data}, err
}
