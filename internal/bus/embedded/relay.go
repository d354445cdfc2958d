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
	// maxIDBytes bounds a batch's id, because the stream holds ids in memory. It fits the
	// longest escaped cluster name and a hash.
	maxIDBytes = 1024
)

// plainInbox matches the reply subjects that a relay answers. They must be short and plain,
// because each becomes part of a subject in the store's account.
var plainInbox = regexp.MustCompile(`^_INBOX(\.[\w-]{1,64}){1,4}$`)

// relays carry messages from ingest credentials' accounts to the store's, and the
// acknowledgements back. NATS permissions alone would not do: they match only whole
// tokens, and say nothing of reply subjects and headers, which the server acts on
// with its own rights.
type relays struct {
	server nats.InProcessConnProvider
	log    *slog.Logger

	mutex sync.Mutex
	// store is the connection to the store's account, which all the relays share.
	store        *nats.Conn
	byCredential map[string]*relay
}

// start starts a credential's relay if it has none, and returns once the relay is listening.
func (all *relays) start(caller auth.Caller) error {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.byCredential[caller.Name] != nil {
		return nil
	}
	if all.store == nil {
		store, err := all.connect("")
		if err != nil {
			return err
		}
		all.store = store
	}
	senders, err := all.connect(caller.Name)
	if err != nil {
		return err
	}
	r := &relay{
		caller:      caller,
		senders:     senders,
		store:       all.store,
		replyPrefix: all.store.NewInbox() + ".",
		log:         all.log,
		logRefusal:  rate.Sometimes{Interval: time.Minute},
	}
	if err := r.listen(); err != nil {
		r.senders.Close()
		return err
	}
	all.byCredential[caller.Name] = r
	return nil
}

// connect opens a connection to a credential's account, or to the store's if credential is empty.
func (all *relays) connect(credential string) (*nats.Conn, error) {
	return nats.Connect("", nats.InProcessServer(all.server), nats.UserInfo(credential, ""), nats.MaxReconnects(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			all.log.Error("a credential's messages are being lost", slog.String("credential", credential), slog.Any("cause", err))
		}))
}

// losses counts the messages that the relays have refused, and those that they had no room for.
func (all *relays) losses() (refused, dropped uint64) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	for _, r := range all.byCredential {
		refused += r.refused.Load()
		for _, subscription := range r.subscriptions {
			// The error handler cannot count these, because it is called once for a whole run
			// of dropped messages. Dropped fails only after close.
			if count, err := subscription.Dropped(); err == nil {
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

// relay carries one ingest credential's messages to the store.
type relay struct {
	caller auth.Caller
	// senders is connected to the credential's account, and store to the store's.
	senders, store *nats.Conn
	// replyPrefix goes before a sender's reply subject. The store's answer thus says where
	// it must go, and the relay need remember nothing of a message.
	replyPrefix string
	log         *slog.Logger
	// logRefusal keeps a sender from flooding the log.
	logRefusal rate.Sometimes
	refused    atomic.Uint64
	// subscriptions are those to the senders' messages.
	subscriptions []*nats.Subscription
}

// rewriteFunc returns the cluster that a sent message is for, and a copy of the message
// that holds only what is safe to pass to the store.
type rewriteFunc func(sent *nats.Msg) (cluster string, clean *nats.Msg, err error)

func (r *relay) listen() error {
	if err := r.subscribe(subject.AllEvents, rewriteBatch); err != nil {
		return err
	}
	if err := r.subscribe(subject.AllRaw, rewriteRaw); err != nil {
		return err
	}
	_, err := r.store.Subscribe(r.replyPrefix+">", r.passAnswerBack)
	return errors.Join(err, r.senders.Flush())
}

func (r *relay) subscribe(wildcard string, rewrite rewriteFunc) error {
	subscription, err := r.senders.Subscribe(wildcard, func(sent *nats.Msg) { r.forward(sent, rewrite) })
	if err != nil {
		return err
	}
	if err := subscription.SetPendingLimits(nats.DefaultSubPendingMsgsLimit, relayBacklogBytes); err != nil {
		return err
	}
	r.subscriptions = append(r.subscriptions, subscription)
	return nil
}

// forward passes a message to the store, if it is well formed and is for a cluster that
// the credential may send for.
func (r *relay) forward(sent *nats.Msg, rewrite rewriteFunc) {
	cluster, clean, err := rewrite(sent)
	if err == nil {
		err = r.caller.CheckIngest(cluster)
	}
	if err != nil {
		r.refuse(sent, err)
		return
	}
	if plainInbox.MatchString(sent.Reply) {
		clean.Reply = r.replyPrefix + sent.Reply
	}
	_ = r.store.PublishMsg(clean) // A sender that gets no answer sends again.
}

func (r *relay) passAnswerBack(answer *nats.Msg) {
	reply := strings.TrimPrefix(answer.Subject, r.replyPrefix)
	// A sender that gets no answer sends again.
	_ = r.senders.PublishMsg(&nats.Msg{Subject: reply, Header: answer.Header, Data: answer.Data})
}

// refuse counts and logs a refusal, and answers the sender as a stream would.
func (r *relay) refuse(sent *nats.Msg, cause error) {
	r.refused.Add(1)
	r.logRefusal.Do(func() {
		r.log.Warn("refused a NATS message", slog.String("credential", r.caller.Name), slog.Any("cause", cause))
	})
	if plainInbox.MatchString(sent.Reply) {
		answer, _ := json.Marshal(map[string]jetstream.APIError{"error": {Code: http.StatusForbidden, Description: cause.Error()}})
		_ = r.senders.Publish(sent.Reply, answer) // If this is lost, the sender's next try is refused again.
	}
}

// rewriteBatch is the rewriteFunc for a batch. It keeps only the headers of the wire contract.
func rewriteBatch(sent *nats.Msg) (cluster string, clean *nats.Msg, err error) {
	cluster, err = subject.ParseEvents(sent.Subject)
	if err != nil {
		return "", nil, err
	}
	clean = &nats.Msg{Subject: subject.Events(cluster), Header: nats.Header{}, Data: sent.Data}
	for _, name := range []string{subject.SchemaHeader, subject.EncodingHeader} {
		if value := sent.Header.Get(name); value != "" {
			clean.Header.Set(name, value)
		}
	}
	id := bus.BatchID(cluster, sent.Header.Get(nats.MsgIdHdr))
	if len(id) > maxIDBytes {
		return "", nil, fmt.Errorf("%s is over %d bytes, with its cluster", nats.MsgIdHdr, maxIDBytes)
	}
	if id != "" {
		clean.Header.Set(nats.MsgIdHdr, id)
	}
	return cluster, clean, nil
}

// rewriteRaw is the rewriteFunc for raw log lines. It escapes the cluster's name in the
// subject, so that ingest cannot read a different name from the one that was checked.
func rewriteRaw(sent *nats.Msg) (cluster string, clean *nats.Msg, err error) {
	cluster, err = subject.ParseRaw(sent.Subject)
	if err != nil {
		return "", nil, err
	}
	escaped := strings.TrimSuffix(subject.AllRaw, ">") + subject.Escape(cluster)
	return cluster, &nats.Msg{Subject: escaped, Data: sent.Data}, nil
}
