package tail

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// cursor is how far one log has been read. It knows the log by its content and
// not by name or inode, so it follows it through a rename, a copy and compression.
// It holds only hashes, as a log can hold Secrets.
type cursor struct {
	// Path is where the log was first seen.
	Path      string `json:"path"`
	FirstLine uint64 `json:"firstLine,string"`
	// Sent is the offset up to which the broker has everything, and Lines counts
	// the lines before it. Noted is further on while a chunk may be on its way: that
	// chunk is then sent again exactly, which the broker recognises.
	Sent  int64 `json:"sent"`
	Lines int64 `json:"lines"`
	Noted int64 `json:"noted"`
	// Opening hashes the log up to each of its first few line ends, to know a copy
	// that is too short to have a Head.
	Opening []uint32 `json:"opening"`
	// Head and Tail hash the first and last bytes before Noted.
	Head   uint64    `json:"head,string"`
	Tail   uint64    `json:"tail,string"`
	SeenAt time.Time `json:"seenAt"`
}

const (
	offsetsFormat = 1
	// forgetAfter is how long a log can be out of sight and still be known again.
	forgetAfter = 7 * 24 * time.Hour
)

// offsets is the file that keeps the cursors.
type offsets struct {
	Format int `json:"format"`
	// Since is when following first began.
	Since   time.Time `json:"since"`
	Cursors []*cursor `json:"cursors"`

	path string
	lock *flock.Flock
}

func openOffsets(path string) (*offsets, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	kept := &offsets{Format: offsetsFormat, path: path, lock: flock.New(path + ".lock")}
	if locked, err := kept.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another auditsift is using it")
	}
	content, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = kept.begin()
	case err != nil:
	case json.Unmarshal(content, kept) != nil || slices.Contains(kept.Cursors, nil):
		err = errors.New("it is damaged; without it the logs are sent again from their start")
	case kept.Format != offsetsFormat:
		err = fmt.Errorf("it has format %d and this release reads format %d; upgrade auditsift", kept.Format, offsetsFormat)
	}
	if err != nil {
		return nil, errors.Join(err, kept.lock.Close())
	}
	return kept, nil
}

// begin reads the time off a new file, because the clock that dates files lags
// the one that programs see.
func (o *offsets) begin() error {
	if err := os.WriteFile(o.path+".next", []byte("\n"), 0o600); err != nil {
		return err
	}
	info, err := os.Stat(o.path + ".next")
	if err != nil {
		return err
	}
	o.Since = info.ModTime()
	return o.save()
}

// forgetUnseen must follow a look at every file, or it would forget what was
// merely not looked at while the shipper was stopped.
func (o *offsets) forgetUnseen() {
	o.Cursors = slices.DeleteFunc(o.Cursors, func(c *cursor) bool { return time.Since(c.SeenAt) > forgetAfter })
}

// save replaces the file whole, so that a crash leaves the old one or the new.
func (o *offsets) save() error {
	content, err := json.MarshalIndent(o, "", " ")
	if err != nil {
		return err
	}
	next, err := os.OpenFile(o.path+".next", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = next.Write(content)
	if err := errors.Join(err, next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), o.path)
}
