package auth

import (
	"log/slog"
	"sync"
	"time"
)

// ReloadInterval is the longest that a changed token or certificate goes unnoticed.
const ReloadInterval = time.Second

// A reloader holds a value that comes from files, and reads the files again once the value
// is older than ReloadInterval. Reading, unlike watching, also follows the symbolic links
// that a kubelet swaps.
type reloader[T any] struct {
	// load returns the value to use from now on, even when it also returns an error.
	load func(previous T) (T, error)
	log  *slog.Logger

	mutex    sync.Mutex
	value    T
	loadedAt time.Time
	// lastError keeps an error that repeats from being logged again.
	lastError string
}

func newReloader[T any](log *slog.Logger, load func(previous T) (T, error)) (_ *reloader[T], err error) {
	r := &reloader[T]{load: load, log: log, loadedAt: time.Now()}
	r.value, err = load(r.value)
	return r, err
}

func (r *reloader[T]) get() T {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if time.Since(r.loadedAt) < ReloadInterval {
		return r.value
	}
	var err error
	r.value, err = r.load(r.value)
	r.loadedAt = time.Now()
	if err == nil {
		r.lastError = ""
	} else if err.Error() != r.lastError {
		r.lastError = err.Error()
		r.log.Error("cannot reload", slog.String("cause", r.lastError))
	}
	return r.value
}
