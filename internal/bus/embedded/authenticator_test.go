package embedded_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/bus/embedded"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

var quiet = slog.New(slog.DiscardHandler)

// guarded is a broker on which each credential's token is its name.
type guarded struct {
	*embedded.Broker
	t       *testing.T
	folder  string
	service *bus.Bus
}

func startGuarded(t *testing.T) guarded { return startLogging(t, quiet) }

func startLogging(t *testing.T, log *slog.Logger) guarded {
	t.Parallel()
	g := guarded{t: t, folder: t.TempDir()}
	credentials := []config.Credential{
		{Name: "own", Role: config.RoleIngest, Clusters: []string{"a", "Prod.eu", "team-*", "x_*"}},
		{Name: "other", Role: config.RoleIngest, Clusters: []string{"b"}},
		{Name: "reader", Role: config.RoleRead}, {Name: "writer", Role: config.RoleWrite}, {Name: "service", Role: config.RoleService},
	}
	for i, credential := range credentials {
		credentials[i].TokenFile = g.write(credential.Name, credential.Name)
	}
	keyring, err := auth.NewKeyring(config.Auth{Credentials: credentials}, quiet)
	expect.OK(t, err)
	g.Broker, err = embedded.Start(embedded.Options{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Policy: auth.Policy{Keyring: keyring}, Log: log})
	expect.OK(t, err)
	t.Cleanup(g.Stop)
	g.service = g.connect("service")
	expect.OK(t, g.service.Prepare(t.Context(), config.Store{}))
	return g
}

func (g guarded) write(name, content string) string {
	path := filepath.Join(g.folder, name)
	expect.OK(g.t, errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)))
	return path
}

func (g guarded) connect(tokenFile string) *bus.Bus {
	connection, err := bus.Connect(bus.Options{URL: g.ClientURL(), Login: bus.Login{TokenFile: filepath.Join(g.folder, tokenFile)}, Log: quiet})
	expect.OK(g.t, err)
	g.t.Cleanup(connection.Close)
	return connection
}

func (g guarded) watch(connection *bus.Bus, wildcard string) *nats.Subscription {
	subscription, err := connection.Conn.SubscribeSync(wildcard)
	expect.OK(g.t, errors.Join(err, connection.Conn.Flush()))
	return subscription
}

func (g guarded) next(subscription *nats.Subscription) *nats.Msg {
	g.t.Helper()
	message, err := subscription.NextMsg(time.Minute)
	expect.OK(g.t, err)
	return message
}

func (g guarded) metrics() string {
	var text strings.Builder
	g.WriteMetrics(&text)
	return text.String()
}

func TestOnlyIngestAndServiceTokensConnect(t *testing.T) {
	g := startGuarded(t)
	for _, login := range []nats.Option{nats.Name("none"), nats.Token("guess"), nats.Token("reader"), nats.Token("writer"), nats.UserInfo("service", "")} {
		_, err := nats.Connect(g.ClientURL(), login)
		expect.Contains(t, err, "Authorization Violation")
	}
	withPassword, err := nats.Connect(g.ClientURL(), nats.UserInfo("anyone", "own"))
	expect.OK(t, err)
	withPassword.Close()
	expect.Contains(t, g.metrics(), "auditsift_nats_logins_refused_total 5\n")
}

func TestIngestPublishesOnlyAsItsClusters(t *testing.T) {
	g := startGuarded(t)
	own, seen := g.connect("own"), g.watch(g.service, "auditsift.>")
	for _, to := range []string{
		"auditsift.events.b", "auditsift.events.ab", "auditsift.events.team", "auditsift.events._61", "auditsift.events.x_2e", "auditsift.events.*",
		"auditsift.raw.b", "auditsift.raw.a.b", "auditsift.raw.b.a", "auditsift.raw.prod.eu", "auditsift.raw.x_2e", "auditsift.raw.>",
	} {
		answer, err := own.Conn.Request(to, nil, time.Minute)
		expect.OK(t, err)
		expect.Contains(t, to+string(answer.Data), `"code":403`)
	}
	for _, to := range []string{
		"auditsift.events.a.3", "auditsift.findings.a.not-found-loop", "auditsift.runners", "_INBOX.anyone",
		"$JS.API.INFO", "$JS.API.STREAM.MSG.GET.EVENTS", "$JS.API.STREAM.PURGE.EVENTS", "$JS.API.CONSUMER.CREATE.EVENTS", "$JS.ACK.FINDINGS.tracker.1.1.1.1.1",
		"$KV.auditsift-mutes.x", "$O.auditsift-snapshots.M.x", "$SYS.REQ.ACCOUNT.PING.CONNZ", "$SYS.REQ.USER.INFO",
	} {
		expect.OK(t, errors.Join(own.Conn.Publish(to, nil), own.Conn.Flush()))
		expect.Contains(t, own.Conn.LastError(), `Permissions Violation for Publish to "`+to)
	}
	// Had any of those got through, it would come before these.
	for to, arrives := range map[string]string{
		"auditsift.events.a": "auditsift.events.a", "auditsift.events.team-1": "auditsift.events.team-1", "auditsift.events._50rod_2eeu": "auditsift.events._50rod_2eeu",
		"auditsift.raw.a": "auditsift.raw.a", "auditsift.raw.Prod.eu": "auditsift.raw._50rod_2eeu", "auditsift.raw.x_y": "auditsift.raw.x_5fy",
	} {
		expect.OK(t, own.Conn.Publish(to, nil))
		expect.Equal(t, "subject", g.next(seen).Subject, arrives)
	}
	_, err := own.PublishBatch(t.Context(), "b", "", new(auditsiftv1.Batch))
	expect.Contains(t, err, `"own" may not send as the cluster "b"`)
	expect.Contains(t, g.metrics(), "auditsift_nats_relay_refused_total 13\n", "auditsift_nats_relay_dropped_total 0\n")
}

// stallingLog holds up a relay that logs a refusal, until it is closed.
type stallingLog chan struct{}

func (s stallingLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("refused a NATS message")) {
		<-s
	}
	return len(line), nil
}

func TestEachMessageLostToTheBacklogIsCounted(t *testing.T) {
	stall := make(stallingLog)
	defer close(stall)
	g := startLogging(t, slog.New(slog.NewTextHandler(stall, nil)))
	own, large := g.connect("own"), make([]byte, 7<<20)
	expect.OK(t, own.Conn.Publish("auditsift.raw.b", nil))
	for range 6 { // Four fit.
		expect.OK(t, own.Conn.Publish("auditsift.raw.a", large))
	}
	expect.Eventually(t, "two are lost", func() bool { return strings.Contains(g.metrics(), "auditsift_nats_relay_dropped_total 2\n") })
}

func TestIngestReadsOnlyItsOwnAcknowledgements(t *testing.T) {
	g := startGuarded(t)
	own := g.connect("own")
	for _, wildcard := range []string{">", "auditsift.events.a", subject.AllRaw, subject.AllFindings, "$JS.>", "$KV.>", "$SYS.>"} {
		g.watch(own, wildcard)
		expect.Contains(t, own.Conn.LastError(), `Permissions Violation for Subscription to "`+wildcard)
	}
	inboxes := g.watch(own, "_INBOX.>")
	for _, sender := range []*bus.Bus{g.connect("other"), g.service} {
		_, err := sender.PublishBatch(t.Context(), "b", "", new(auditsiftv1.Batch))
		expect.OK(t, err)
	}
	expect.OK(t, own.Conn.PublishRequest("auditsift.events.a", "_INBOX.mine", nil))
	first := g.next(inboxes)
	expect.Equal(t, "the first that it hears", first.Subject, "_INBOX.mine")
	expect.Contains(t, string(first.Data), `"seq":3`)
}

func TestRepliesAndHeadersReachNothingElse(t *testing.T) {
	g := startGuarded(t)
	own := g.connect("own")
	targets := []string{"auditsift.events.b", "auditsift.raw.b", "auditsift.findings.b.x", "$KV.auditsift-mutes.x", "_INBOX.victim"}
	var watched []*nats.Subscription
	for _, target := range targets {
		watched = append(watched, g.watch(g.service, target))
		header := nats.Header{"Nats-Rollup": {"all"}, "Nats-Expected-Last-Sequence": {"99"}, "Nats-TTL": {"1s"}, subject.SchemaHeader: {subject.Schema}}
		expect.OK(t, own.Conn.PublishMsg(&nats.Msg{Subject: "auditsift.events.a", Reply: target, Header: header}))
		expect.OK(t, own.Conn.PublishMsg(&nats.Msg{Subject: "auditsift.raw.a", Header: nats.Header{"Nats-Trace-Dest": {target}}}))
	}
	_, err := own.PublishBatch(t.Context(), "a", "", new(auditsiftv1.Batch))
	expect.OK(t, err)
	stored, err := g.service.Events.GetMsg(t.Context(), 1)
	expect.OK(t, err)
	expect.Equal(t, "headers", stored.Header, nats.Header{subject.SchemaHeader: {subject.Schema}})
	for i, target := range targets {
		expect.OK(t, g.service.Conn.Publish(target, []byte("marker")))
		expect.Equal(t, "the first on "+target, string(g.next(watched[i]).Data), "marker")
	}
}

func TestAnIDSuppressesOnlyItsOwnClustersBatch(t *testing.T) {
	g := startGuarded(t)
	own := g.connect("own")
	for _, id := range []string{"1234", bus.BatchID("b", "1234")} {
		_, err := own.JetStream.PublishMsg(t.Context(), &nats.Msg{Subject: subject.Events("a"), Header: nats.Header{nats.MsgIdHdr: {id}}})
		expect.OK(t, err)
	}
	resent := func(sender *bus.Bus, cluster string) bool {
		stored, err := sender.PublishBatch(t.Context(), cluster, "1234", new(auditsiftv1.Batch))
		expect.OK(t, err)
		return stored.Resent
	}
	expect.Equal(t, "resent", []bool{resent(g.connect("other"), "b"), resent(g.service, "b"), resent(own, "a")}, []bool{false, true, true})
}

func TestRotationDisconnectsOnlyTheOldToken(t *testing.T) {
	g := startGuarded(t)
	g.write("shipper", "own")
	shipper, bystander := g.connect("shipper"), g.connect("other")
	stale, err := nats.Connect(g.ClientURL(), nats.Token("own"), nats.NoReconnect())
	expect.OK(t, err)
	g.write("own", "renewed")
	expect.Eventually(t, "the old token is out", func() bool { return stale.IsClosed() && errors.Is(shipper.CheckConnected(), nats.ErrAuthorization) })
	g.write("shipper", "renewed\n")
	expect.Eventually(t, "the shipper is back", func() bool { return shipper.CheckConnected() == nil })
	_, err = shipper.PublishBatch(t.Context(), "a", "", new(auditsiftv1.Batch))
	expect.OK(t, err)
	expect.Equal(t, "the bystander's reconnects", bystander.Conn.Stats().Reconnects, 0)
}
