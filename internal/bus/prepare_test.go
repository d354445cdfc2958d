package bus_test

import (
	"log/slog"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func setFormat(t *testing.T, b *bus.Bus, format string) {
	t.Helper()
	info, err := b.EventsState(t.Context())
	expect.OK(t, err)
	info.Config.Metadata["auditsift.format"] = format
	_, err = b.JetStream.UpdateStream(t.Context(), info.Config)
	expect.OK(t, err)
}

func TestOlderFormatIsMigratedAndNewerRefused(t *testing.T) {
	b := brokertest.Start(t).Bus
	setFormat(t, b, "1")
	_, err := b.Deliveries.PutString(t.Context(), "a.bugs", `{"sink":"bugs","state":"sending"}`)
	expect.OK(t, err)
	expect.OK(t, b.Prepare(t.Context(), config.Store{}))
	value, _, err := bus.Get(t.Context(), b.Deliveries, "a.bugs")
	expect.OK(t, err)
	expect.Equal(t, "record", string(value), `{"inFlight":true,"sink":"bugs","state":"sending"}`)
	info, err := b.EventsState(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "format", info.Config.Metadata["auditsift.format"], strconv.Itoa(bus.Format))

	setFormat(t, b, strconv.Itoa(bus.Format+1))
	expect.Contains(t, b.Prepare(t.Context(), config.Store{}), "upgrade auditsift")
}

func TestSettingsChangeOnlyWhatTheyName(t *testing.T) {
	b := brokertest.Start(t).Bus
	expect.OK(t, b.Prepare(t.Context(), config.Store{Events: config.Retention{MaxSize: "64MiB"}}))
	expect.OK(t, b.Prepare(t.Context(), config.Store{Events: config.Retention{MaxAge: 30 * time.Minute}}))
	info, err := b.EventsState(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "size", info.Config.MaxBytes, 64<<20)
	expect.Equal(t, "age", info.Config.MaxAge, 30*time.Minute)
	expect.Contains(t, b.Prepare(t.Context(), config.Store{Replicas: 3}), "in no cluster")
}

func TestSmallDiskGetsASmallerLimitAndAFullOneRefuses(t *testing.T) {
	const disk = 48 << 20
	small, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: disk, NoSigs: true})
	expect.OK(t, err)
	small.Start()
	t.Cleanup(func() { small.Shutdown(); small.WaitForShutdown() })
	expect.Eventually(t, "the server is up", func() bool { return small.ReadyForConnections(time.Second) })
	b, err := bus.Connect(bus.Options{URL: small.ClientURL(), PublishTimeout: time.Millisecond, Log: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	defer b.Close()
	expect.Contains(t, b.Prepare(t.Context(), config.Store{Events: config.Retention{MaxSize: "1GiB"}}), "no room for store.events.maxSize")
	expect.OK(t, b.Prepare(t.Context(), config.Store{}))
	info, err := b.EventsState(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "size", info.Config.MaxBytes, 20<<20)

	for i := 0; err == nil; i++ {
		_, err = b.Tracked.Put(t.Context(), strconv.Itoa(i), make([]byte, 512<<10))
	}
	filler := make([]byte, 400<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(filler) // It never fails.
	large := &auditsiftv1.Batch{Events: []*auditsiftv1.Event{{Request: &auditsiftv1.Request{RequestBody: filler}}}}
	for i := range 10 {
		_, err = b.PublishBatch(t.Context(), "c", strconv.Itoa(i), large)
		if err != nil {
			break
		}
	}
	expect.Contains(t, err, "insufficient resources")
}
