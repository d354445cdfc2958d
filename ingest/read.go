// Package ingest turns logs into batches of events, for scan, query, ship and the live intakes alike.
//
// Every input takes the same path. Start with [Read], which shows all of it:
//
//  1. internal/source opens files and archives, and hands on each plain stream.
//  2. internal/decode turns a stream into events.
//  3. The collector (collector.go) encodes the events and sorts them by time.
//  4. internal/clusters works out which cluster each source belongs to.
//  5. A [Recording] drops the duplicates, and cuts the events into batches (batching.go).
//
// [Select] takes that path for query, [Follower] for ship --follow, and [Service] for the live intakes (http.go and raw.go).
//
// What the package exports is the auditsift command's wiring. Its options are internal
// types, so other programs use the wire contract instead.
package ingest

import (
	"context"
	"io"

	"github.com/auditsift/auditsift/ingest/internal/clusters"
	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/eventcodec"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/config"
)

// These are the bytes of memory in which events are sorted before a temporary file is used.
const (
	fileSortBudget = 4 << 20
	// liveSortBudget is for each of the many inputs that a service reads at once. It is the larger
	// because those inputs are too short to be worth a dictionary, so their events take more room.
	liveSortBudget = 8 << 20
)

// Options say how to read. The zero value is enough for reading files.
type Options struct {
	Config config.Ingest
	// Cluster is the cluster of every event. If it is empty, the input's own content names the clusters.
	Cluster string
	// Fleet makes each entry of a folder a cluster with the entry's name.
	Fleet bool
	// Labels are given to every cluster, and replace the input's own labels with the same keys.
	Labels map[string]string
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Progress, if set, is called with the bytes read so far and the total. The total is -1 if it is not known.
	Progress func(done, total int64)
}

// Read reads files, folders, archives, URLs or "-". It fails if a path cannot be read, or if none of the
// paths holds an event. Damage inside a folder or an archive is only reported, in [Recording.Notes].
// The caller must close the recording.
func Read(ctx context.Context, paths []string, options Options) (*Recording, error) {
	return newFileReader(ctx, options, nil).readPaths(ctx, paths)
}

// reader makes one Recording out of any number of streams. It connects a walker to a decoder, and the decoder to a collector.
type reader struct {
	options   Options
	walker    *source.Walker
	decoder   *decode.Decoder
	collector *collector
	// beforeLarge is called before a large record is held in memory, and can wait for room. By default it does nothing.
	beforeLarge func()
}

// newLiveReader returns a reader for what one sender has sent to a service.
func newLiveReader(ctx context.Context, options Options) *reader {
	return newReader(ctx, options, newCollector(liveSortBudget, nil, nil), decode.Options{DropBodies: options.Config.DropBodies})
}

// newFileReader returns a reader for paths. If selection is nil, the reader keeps every event.
func newFileReader(ctx context.Context, options Options, selection *Selection) *reader {
	c := newCollector(fileSortBudget, new(eventcodec.Dictionary), selection)
	decoding := decode.Options{DropBodies: options.Config.DropBodies}
	if selection != nil {
		decoding = decode.Options{DropBodies: []string{"*"}, AllStages: true, Whole: !selection.IgnoresWhole}
	}
	canUseSeveralCores := selection == nil || selection.Concurrent && !selection.AsRead
	if canUseSeveralCores {
		decoding.NewPart = func() decode.Part { return c.newRecordBuffer() }
	}
	return newReader(ctx, options, c, decoding)
}

func newReader(ctx context.Context, options Options, c *collector, decoding decode.Options) *reader {
	r := &reader{options: options, collector: c, beforeLarge: func() {}}
	r.walker = &source.Walker{Stdin: options.Stdin, Damaged: c.addDamaged, Transcoded: c.addTranscoded}
	decoding.BeforeLarge = func() { r.beforeLarge() }
	decoding.Unpack = func(name string, content io.Reader) error { return r.walker.Embedded(ctx, name, content) }
	r.decoder = decode.New(c, decoding)
	r.walker.Visit = r.decoder.Decode
	return r
}

func (r *reader) readPaths(ctx context.Context, paths []string) (*Recording, error) {
	naming := clusters.Naming{Cluster: r.options.Cluster, Labels: r.options.Labels}
	if r.options.Fleet {
		naming.Folders = paths
	}
	err := r.walkPaths(ctx, paths)
	return r.finish(naming, err)
}

func (r *reader) walkPaths(ctx context.Context, paths []string) error {
	total, err := source.TotalSize(paths)
	if err != nil {
		return err
	}
	if r.options.Progress != nil {
		var done int64
		r.walker.Progress = func(bytes int) {
			done += int64(bytes)
			r.options.Progress(done, total)
		}
	}
	for _, path := range paths {
		if err := r.walker.Path(ctx, path); err != nil {
			return err
		}
	}
	return r.collector.requireEvents()
}

// finish returns the recording of everything that has been read. If readErr is not nil,
// finish frees what has been read and returns that error instead.
func (r *reader) finish(naming clusters.Naming, readErr error) (*Recording, error) {
	if readErr != nil {
		r.collector.close()
		return nil, readErr
	}
	assigned, err := r.collector.finish(naming)
	if err != nil {
		r.collector.close()
		return nil, err
	}
	return &Recording{collector: r.collector, clusters: assigned, keepWords: r.options.Config.KeepLogLines}, nil
}

// finishLive is finish for a sender that names its cluster. The recording can have no events,
// and then still counts what was skipped.
func (r *reader) finishLive(readErr error) (*Recording, error) {
	return r.finish(clusters.Naming{Cluster: r.options.Cluster, Labels: r.options.Labels}, readErr)
}
