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

// cursor is how far one log has been read. It identifies the log by content and not by name or inode,
// so that the log is still recognised after a rename, a copy or compression.
// It holds only hashes of the content, because a log can hold Secrets.
type cursor struct {
	// Path is where the log was first seen.
	Path string `json:"path"`
	// FirstLine is a hash of the log's first line.
	FirstLine uint64 `json:"firstLine,string"`
	// Sent is the offset up to which the broker has everything.
	Sent int64 `json:"sent"`
	// Lines counts the lines before Sent.
	Lines int64 `json:"lines"`
	// Reserved is the end of the chunk that is being sent, and equals Sent between chunks. After a failure
	// or a crash exactly that chunk is sent again, so that the broker recognises a resend.
	Reserved int64 `json:"noted"`
	// Opening holds a hash of the log up to each of its first few line ends. It identifies
	// a copy of the log that is too short to be compared with Head.
	Opening []uint32 `json:"opening"`
	// Head and Tail are hashes of the first and the last bytes before Reserved.
	Head uint64 `json:"head,string"`
	Tail uint64 `json:"tail,string"`
	// SeenAt is when a file last held the log.
	SeenAt time.Time `json:"seenAt"`
}

const (
	offsetsFormat = 1
	// forgetAfter is how long a log's cursor is kept while no file holds the log.
	forgetAfter = 7 * 24 * time.Hour
)

// offsets is the content of the file that keeps the cursors between runs.
type offsets struct {
	Format int `json:"format"`
	// Since is when following first began.
	Since   time.Time `json:"since"`
	Cursors []*cursor `json:"cursors"`

	path string
	lock *flock.Flock
}

// openOffsets locks and reads the offsets file, and creates the file if it is missing.
func openOffsets(path string) (*offsets, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	o := &offsets{Format: offsetsFormat, path: path, lock: flock.New(path + ".lock")}
	locked, err := o.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, errors.New("another auditsift is using it")
	}
	if err := o.load(); err != nil {
		return nil, errors.Join(err, o.lock.Close())
	}
	return o, nil
}

func (o *offsets) load() error {
	content, err := os.ReadFile(o.path)
	if errors.Is(err, fs.ErrNotExist) {
		return o.create()
	}
	if err != nil {
		return err
	}
	err = json.Unmarshal(content, o)
	if err != nil || slices.Contains(o.Cursors, nil) {
		return errors.New("it is damaged; without it the logs are sent again from their start")
	}
	if o.Format != offsetsFormat {
		return fmt.Errorf("it has format %d and this release reads format %d; upgrade auditsift", o.Format, offsetsFormat)
	}
	return nil
}

// create writes the first offsets file. It takes Since from the time of a new file and not from time.Now, because
// Since is compared with files' times, and the clock that dates files lags behind the clock that programs see.
func (o *offsets) create() error {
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

// forgetUnseen drops the cursors of logs that have long been gone. Call it only after every file has been looked at.
// Otherwise it would drop logs that still exist, and were merely not looked at while the shipper was stopped.
func (o *offsets) forgetUnseen() {
	o.Cursors = slices.DeleteFunc(o.Cursors, func(c *cursor) bool { return time.Since(c.SeenAt) > forgetAfter })
}

// save replaces the file whole, so that a crash leaves either the old content or the new.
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
