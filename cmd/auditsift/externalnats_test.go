package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// externalNATS runs the real server with a config, and returns its URL.
func externalNATS(t *testing.T, settings string) string {
	t.Helper()
	server := spawn(t, "nats-server", "-a", "127.0.0.1", "-p", "-1", "-js", "-sd", t.TempDir(), "-c", save(t, "nats.conf", settings))
	listening := regexp.MustCompile(`client connections on (\S+)\n(?s:.*)Server is ready`)
	expect.Eventually(t, "nats-server is ready", func() bool { return listening.MatchString(server.logged()) })
	return "nats://" + listening.FindStringSubmatch(server.logged())[1]
}

type nkey struct {
	nkeys.KeyPair
	public, seed string
}

func newNKey(t *testing.T, kind nkeys.PrefixByte) nkey {
	t.Helper()
	pair, err := nkeys.CreatePair(kind)
	expect.OK(t, err)
	public, publicErr := pair.PublicKey()
	seed, err := pair.Seed()
	expect.OK(t, errors.Join(publicErr, err))
	return nkey{pair, public, string(seed)}
}

func TestTheDocumentedAccountsConfineAShipper(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/security.md")
	expect.OK(t, err)
	documented := regexp.MustCompile("(?s)```\n(accounts .*?)```").FindSubmatch(page)[1]
	services, shipper := newNKey(t, nkeys.PrefixByteUser), newNKey(t, nkeys.PrefixByteUser)
	address := externalNATS(t, strings.NewReplacer("$SERVICES_NKEY", services.public, "$PROD_EU_1_NKEY", shipper.public).Replace(string(documented)))
	servicesSeed, shipperSeed := save(t, "services.nk", services.seed), save(t, "shipper.nk", shipper.seed)
	launch(t, "ingest", "--nats", address, "--nats-nkey", servicesSeed)
	expect.Contains(t, output(t, "ship", save(t, "audit.log", absentLoop(10)), "--cluster", "prod-eu-1", "--nats", address, "--nats-nkey", shipperSeed), "Shipped 10")

	connect := func(seed string) *bus.Bus {
		connection, err := bus.Connect(bus.Options{URL: address, Login: bus.Login{NKey: seed}, Log: slog.New(slog.DiscardHandler)})
		expect.OK(t, err)
		t.Cleanup(connection.Close)
		return connection
	}
	inside, outside := connect(servicesSeed), connect(shipperSeed)
	_, err = outside.JetStream.Publish(t.Context(), "auditsift.raw.prod-eu-1", []byte(absentLoop(1)))
	expect.OK(t, err)
	for _, to := range []string{"auditsift.events.other", "auditsift.events.prod-eu-1.3", "auditsift.raw.other", "auditsift.findings.prod-eu-1.x", "$JS.API.INFO", "$KV.auditsift-mutes.x"} {
		expect.OK(t, errors.Join(outside.Conn.Publish(to, nil), outside.Conn.Flush()))
		expect.Contains(t, outside.Conn.LastError(), `Permissions Violation for Publish to "`+to)
	}
	_, err = outside.Conn.SubscribeSync("auditsift.>")
	expect.OK(t, errors.Join(err, outside.Conn.Flush()))
	expect.Contains(t, outside.Conn.LastError(), "Permissions Violation for Subscription")

	victim, victimErr := inside.Conn.SubscribeSync("auditsift.events.other")
	inboxes, err := outside.Conn.SubscribeSync("_INBOX.>")
	expect.OK(t, errors.Join(victimErr, err, inside.Conn.Flush(), outside.Conn.Flush()))
	_, err = inside.PublishBatch(t.Context(), "third", "", new(auditsiftv1.Batch))
	expect.OK(t, errors.Join(err,
		outside.Conn.PublishRequest("auditsift.events.prod-eu-1", "auditsift.events.other", nil),
		outside.Conn.PublishMsg(&nats.Msg{Subject: "auditsift.events.prod-eu-1", Reply: "_INBOX.mine", Header: nats.Header{"Nats-Rollup": {"all"}}})))
	heard, err := inboxes.NextMsg(time.Minute)
	expect.OK(t, err)
	expect.Contains(t, heard.Subject+string(heard.Data), "_INBOX.mine", "rollup not permitted")
	expect.OK(t, inside.Conn.Publish("auditsift.events.other", []byte("marker")))
	heard, err = victim.NextMsg(time.Minute)
	expect.OK(t, err)
	expect.Equal(t, "the first on another cluster's subject", string(heard.Data), "marker")
}

func TestExternalNATSTakesACredsFile(t *testing.T) {
	t.Parallel()
	operator, user := newNKey(t, nkeys.PrefixByteOperator), newNKey(t, nkeys.PrefixByteUser)
	account, system := newNKey(t, nkeys.PrefixByteAccount), newNKey(t, nkeys.PrefixByteAccount)
	sign := func(claims jwt.Claims, by nkey) string {
		signed, err := claims.Encode(by.KeyPair)
		expect.OK(t, err)
		return signed
	}
	withStore := jwt.NewAccountClaims(account.public)
	withStore.Limits.DiskStorage = jwt.NoLimit
	address := externalNATS(t, fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %[3]q, %[4]s: %[5]q}\n",
		sign(jwt.NewOperatorClaims(operator.public), operator), system.public, sign(jwt.NewAccountClaims(system.public), operator), account.public, sign(withStore, operator)))
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(user.public), account), []byte(user.seed))
	expect.OK(t, err)
	complaint, _ := attempt(t, "backup", "-", "--nats", address)
	expect.Contains(t, complaint, "refused the credential")
	launch(t, "notify", "--nats", address, "--nats-creds", save(t, "user.creds", string(creds))).terminate()
}

func TestExternalNATSTakesAClientCertificate(t *testing.T) {
	t.Parallel()
	server, client := newCertificate(t), newCertificate(t)
	address := externalNATS(t, fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 60}", server.certFile, server.keyFile, client.certFile))
	_, status := attempt(t, "backup", "-", "--nats", address, "--nats-ca", server.certFile)
	expect.Equal(t, "exit status with no certificate", status, 2)
	launch(t, "notify", "--nats", address, "--nats-ca", server.certFile, "--nats-cert", client.certFile, "--nats-key", client.keyFile).terminate()
}
