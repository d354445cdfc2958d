package runner

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/internal/service/retry"
)

const (
	peersSubject      = "auditsift.runners"
	heartbeatInterval = time.Second
	peerTimeout       = 6 * time.Second
	// introductionTime is how long a newcomer listens before it takes shards.
	introductionTime = 150 * time.Millisecond
)

// heartbeat says which detectors a process runs. One with none is a goodbye.
type heartbeat struct {
	ID        string   `json:"id"`
	Detectors []string `json:"detectors"`
	heardAt   time.Time
}

// peers works out which shards fall to this process. Two processes can disagree
// for a moment. That costs only repeated work: it is the checkpoint's
// compare-and-set, not this, that keeps a batch from counting twice.
type peers struct {
	conn         *nats.Conn
	subscription *nats.Subscription
	id           string
	// detectors returns those that this process runs now.
	detectors func() []string

	mutex  sync.Mutex
	others map[string]heartbeat
}

func join(ctx context.Context, conn *nats.Conn, detectors func() []string) (p *peers, err error) {
	p = &peers{conn: conn, id: rand.Text(), detectors: detectors, others: map[string]heartbeat{}}
	if p.subscription, err = conn.Subscribe(peersSubject, p.hear); err != nil {
		return nil, err
	}
	p.announce()
	retry.Sleep(ctx, introductionTime)
	return p, nil
}

func (p *peers) announce() { p.send(heartbeat{ID: p.id, Detectors: p.detectors()}) }

func (p *peers) leave() {
	// With the broker down these fail, and the others time this process out instead.
	_ = p.subscription.Unsubscribe()
	p.send(heartbeat{ID: p.id})
	_ = p.conn.FlushTimeout(time.Second)
}

func (p *peers) send(beat heartbeat) {
	if message, err := json.Marshal(beat); err == nil {
		_ = p.conn.Publish(peersSubject, message) // The next beat makes up for a lost one.
	}
}

func (p *peers) hear(message *nats.Msg) {
	beat := heartbeat{heardAt: time.Now()}
	if json.Unmarshal(message.Data, &beat) != nil || beat.ID == p.id {
		return
	}
	p.mutex.Lock()
	_, known := p.others[beat.ID]
	p.others[beat.ID] = beat
	p.mutex.Unlock()
	if !known {
		p.announce()
	}
}

// owned returns the detectors that this process should run on a shard. The draw
// leaves the detector out, so that replicas divide whole shards and each batch is
// decoded once.
func (p *peers) owned(shard int) []string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	maps.DeleteFunc(p.others, func(_ string, beat heartbeat) bool { return time.Since(beat.heardAt) > peerTimeout })
	draw := func(id string) uint64 { return xxh3.HashString(id + "." + strconv.Itoa(shard)) }
	owned := p.detectors()
	for id, beat := range p.others {
		if draw(id) > draw(p.id) {
			owned = slices.DeleteFunc(owned, func(name string) bool { return slices.Contains(beat.Detectors, name) })
		}
	}
	return owned
}
