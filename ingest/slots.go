package ingest

import (
	"context"
	"sync"
)

// slots bounds how many requests are handled at once: in all, for each caller and for each cluster.
// A request waits for its cluster's and its caller's slots first, so one sender cannot fill the common queue.
type slots struct {
	all       semaphore
	byCluster *keyedSemaphores
	// byCaller holds back a credential that makes up many cluster names.
	byCaller *keyedSemaphores
}

// semaphore is acquired by sending to it, and released by receiving from it.
type semaphore chan struct{}

func newSlots(total, perCaller, perCluster int) *slots {
	return &slots{
		all:       make(semaphore, total),
		byCluster: newKeyedSemaphores(perCluster),
		byCaller:  newKeyedSemaphores(perCaller),
	}
}

// acquire waits for a slot, or fails once the context ends. The caller must call release in either case.
// An empty caller stands for a sender with no credential, and has no limit of its own.
func (s *slots) acquire(ctx context.Context, caller, cluster string) (release func(), err error) {
	ofCluster := s.byCluster.ref(cluster)
	ofCaller := s.byCaller.ref(caller)
	var held []semaphore
	release = func() {
		for _, each := range held {
			<-each
		}
		s.byCaller.unref(caller)
		s.byCluster.unref(cluster)
	}
	needed := []semaphore{ofCluster, ofCaller, s.all}
	if caller == "" {
		needed = []semaphore{ofCluster, s.all}
	}
	for _, each := range needed {
		select {
		case each <- struct{}{}:
			held = append(held, each)
		case <-ctx.Done():
			return release, ctx.Err()
		}
	}
	return release, nil
}

// keyedSemaphores holds a semaphore for each name, for as long as a request uses that name.
type keyedSemaphores struct {
	size   int
	mutex  sync.Mutex
	byName map[string]*sharedSemaphore
}

type sharedSemaphore struct {
	semaphore semaphore
	// users counts the requests that hold the semaphore or wait for it.
	users int
}

func newKeyedSemaphores(size int) *keyedSemaphores {
	return &keyedSemaphores{size: size, byName: map[string]*sharedSemaphore{}}
}

// ref returns a name's semaphore, without acquiring it. Each call must be matched by a call of unref.
func (k *keyedSemaphores) ref(name string) semaphore {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	shared := k.byName[name]
	if shared == nil {
		shared = &sharedSemaphore{semaphore: make(semaphore, k.size)}
		k.byName[name] = shared
	}
	shared.users++
	return shared.semaphore
}

func (k *keyedSemaphores) unref(name string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	shared := k.byName[name]
	shared.users--
	if shared.users == 0 {
		delete(k.byName, name)
	}
}
