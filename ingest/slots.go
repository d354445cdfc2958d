package ingest

import (
	"context"
	"sync"
)

// slots bounds how many things happen at once, and how many of those one sender
// has. A sender waits for its own share first, so it cannot fill the common queue.
type slots struct {
	all                 chan struct{}
	byCluster, byCaller *shares
}

func newSlots(total, perCaller, perCluster int) *slots {
	return &slots{all: make(chan struct{}, total), byCluster: newShares(perCluster), byCaller: newShares(perCaller)}
}

// acquire waits for a slot, or until the context ends. release must be called either
// way. The caller's share holds back a credential that makes up cluster names.
func (s *slots) acquire(ctx context.Context, caller, cluster string) (release func(), err error) {
	ofCluster, leaveCluster := s.byCluster.join(cluster)
	ofCaller, leaveCaller := s.byCaller.join(caller)
	wanted := []chan struct{}{ofCluster, ofCaller, s.all}
	if caller == "" {
		wanted = []chan struct{}{ofCluster, s.all}
	}
	var held []chan struct{}
	for i := 0; i < len(wanted) && err == nil; i++ {
		select {
		case wanted[i] <- struct{}{}:
			held = append(held, wanted[i])
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return func() {
		for _, each := range held {
			<-each
		}
		leaveCaller()
		leaveCluster()
	}, err
}

// shares is a semaphore for each name that is in use.
type shares struct {
	size   int
	mutex  sync.Mutex
	byName map[string]*share
}

type share struct {
	taken   chan struct{}
	members int
}

func newShares(size int) *shares { return &shares{size: size, byName: map[string]*share{}} }

func (s *shares) join(name string) (taken chan struct{}, leave func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	joined := s.byName[name]
	if joined == nil {
		joined = &share{taken: make(chan struct{}, s.size)}
		s.byName[name] = joined
	}
	joined.members++
	return joined.taken, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if joined.members--; joined.members == 0 {
			delete(s.byName, name)
		}
	}
}
