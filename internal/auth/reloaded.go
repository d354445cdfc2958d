package auth

import (
	"log/slog"
	"sync"
	"time"
)

// ReloadInterval is the longest that a changed token or certificate goes unnoticed.
const ReloadInterval = time.Second

// reloaded is a value that is read from files again once it is stale. Reading,
// unlike watching, also follows the symbolic links that a kubelet swaps.
type reloaded[T any] struct {
	// load returns the value to use from now on, even with an error.
	load func(previous T) (T, error)
	log  *slog.Logger

	mutex    sync.Mutex
	value    T
	loadedAt time.Time
	reported string
}

func newReloaded[T any](log *slog.Logger, load func(previous T) (T, error)) (_ *reloaded[T], err error) {
	r := &reloaded[T]{load: load, log: log, loadedAt: time.Now()}
	r.value, err = load(r.value)
	return r, err
}

func (r *reloaded[T]) get() T {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if time.Since(r.loadedAt) < ReloadInterval {
		return r.value
	}
	var err error
	r.value, err = r.load(r.value)
	if r.loadedAt = time.Now(); err == nil {
		r.reported = ""
	} else if err.Error() != r.reported {
		r.reported = err.Error()
		r.log.Error("cannot reload", slog.String("cause", r.reported))
	}
	return r.value
}
