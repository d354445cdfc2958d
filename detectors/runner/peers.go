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
	// peerTimeout is how long a process can be silent before the others take its shards.
	peerTimeout = 6 * time.Second
	// discoveryTime is how long a new process listens for the others before it takes shards.
	discoveryTime = 150 * time.Millisecond
)

// heartbeat says which detectors a process runs. A heartbeat with no detectors says
// that the process is leaving.
type heartbeat struct {
	ID         string   `json:"id"`
	Detectors  []string `json:"detectors"`
	receivedAt time.Time
}

// peers tracks the other running processes, and works out which shards fall to this one.
//
// Two processes can briefly disagree about a shard. That costs only repeated work,
// because the checkpoint's compare-and-set is what keeps a batch from counting twice.
type peers struct {
	conn         *nats.Conn
	subscription *nats.Subscription
	// id identifies this process. It is new at each start.
	id string
	// detectorNames returns the detectors that this process runs now, in a new slice.
	detectorNames func() []string

	mutex sync.Mutex
	// others holds the latest heartbeat of each other process, by id.
	others map[string]heartbeat
}

// joinPeers introduces this process, and returns once the others have had time to answer.
func joinPeers(ctx context.Context, conn *nats.Conn, detectorNames func() []string) (*peers, error) {
	p := &peers{conn: conn, id: rand.Text(), detectorNames: detectorNames, others: map[string]heartbeat{}}
	subscription, err := conn.Subscribe(peersSubject, p.receive)
	if err != nil {
		return nil, err
	}
	p.subscription = subscription
	p.sendHeartbeat()
	retry.Sleep(ctx, discoveryTime)
	return p, nil
}

func (p *peers) sendHeartbeat() { p.send(heartbeat{ID: p.id, Detectors: p.detectorNames()}) }

func (p *peers) leave() {
	// These calls fail if the broker is down. The others then time this process out instead.
	_ = p.subscription.Unsubscribe()
	p.send(heartbeat{ID: p.id})
	_ = p.conn.FlushTimeout(time.Second)
}

func (p *peers) send(beat heartbeat) {
	if message, err := json.Marshal(beat); err == nil {
		_ = p.conn.Publish(peersSubject, message) // The next heartbeat makes up for a lost one.
	}
}

// receive records a heartbeat. It answers a new process at once, so that the new
// process knows of this one within discoveryTime.
func (p *peers) receive(message *nats.Msg) {
	beat := heartbeat{receivedAt: time.Now()}
	if err := json.Unmarshal(message.Data, &beat); err != nil || beat.ID == p.id {
		return
	}
	p.mutex.Lock()
	_, known := p.others[beat.ID]
	p.others[beat.ID] = beat
	p.mutex.Unlock()
	if !known {
		p.sendHeartbeat()
	}
}

// ownedDetectors returns the detectors that this process should run on a shard.
//
// It uses rendezvous hashing: each process has a score for the shard, and a detector
// falls to the process with the highest score among those that run it. The score does
// not depend on the detector, so replicas divide whole shards and each batch is decoded once.
func (p *peers) ownedDetectors(shard int) []string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	maps.DeleteFunc(p.others, func(_ string, beat heartbeat) bool { return time.Since(beat.receivedAt) > peerTimeout })
	score := func(id string) uint64 { return xxh3.HashString(id + "." + strconv.Itoa(shard)) }
	owned := p.detectorNames()
	for id, beat := range p.others {
		if score(id) > score(p.id) {
			owned = slices.DeleteFunc(owned, func(name string) bool { return slices.Contains(beat.Detectors, name) })
		}
	}
	return owned
}
