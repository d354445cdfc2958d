// Package ingest turns logs into batches of events, for scan, query, ship and
// the live intakes alike.
//
// What it exports is the auditsift command's wiring. Its options are internal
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

// The memory in which events are sorted before disk is used: for files, and for each of the
// many things that a service reads at once, which are too short to be worth a dictionary.
const (
	fileSortBudget = 4 << 20
	liveSortBudget = 8 << 20
)

// Options say how to read. The zero value will do for files.
type Options struct {
	Config config.Ingest
	// Cluster, if set, is the cluster of every event. Otherwise the input says.
	Cluster string
	// Fleet makes each entry of a folder a cluster of that name.
	Fleet bool
	// Labels replace any that the input gives.
	Labels map[string]string
	// Stdin is what the path "-" reads.
	Stdin io.Reader
	// Progress, if set, is told how far the reading is. Total is -1 if unknown.
	Progress func(done, total int64)
}

// Read reads files, folders, archives, URLs or "-". It fails if a path cannot
// be read or if there is no event in all of them; damage inside a folder or an
// archive is only reported. The caller closes the recording.
func Read(ctx context.Context, paths []string, options Options) (*Recording, error) {
	return newFileReader(ctx, options, nil).readPaths(ctx, paths)
}

// reader makes one recording out of any number of streams.
type reader struct {
	options   Options
	collected *collector
	walker    *source.Walker
	decoder   *decode.Decoder
	// beforeLarge is the decoder's Options.BeforeLarge.
	beforeLarge func()
}

func newLiveReader(ctx context.Context, options Options) *reader {
	return newReader(ctx, options, newCollector(liveSortBudget, nil, nil), decode.Options{DropBodies: options.Config.DropBodies})
}

// newFileReader takes nil to select every event.
func newFileReader(ctx context.Context, options Options, selection *Selection) *reader {
	collected := newCollector(fileSortBudget, new(eventcodec.Dictionary), selection)
	decoding := decode.Options{DropBodies: options.Config.DropBodies}
	if selection != nil {
		decoding = decode.Options{DropBodies: []string{"*"}, AllStages: true, Whole: !selection.IgnoresWhole}
	}
	if selection == nil || selection.Concurrent && !selection.AsRead {
		decoding.NewPart = func() decode.Part { return collected.newPart() }
	}
	return newReader(ctx, options, collected, decoding)
}

func newReader(ctx context.Context, options Options, collected *collector, decoding decode.Options) *reader {
	r := &reader{options: options, collected: collected, beforeLarge: func() {}}
	r.walker = &source.Walker{Stdin: options.Stdin, Damaged: collected.damaged, Transcoded: collected.transcoded}
	decoding.BeforeLarge = func() { r.beforeLarge() }
	decoding.Unpack = func(name string, content io.Reader) error { return r.walker.Embedded(ctx, name, content) }
	r.decoder = decode.New(collected, decoding)
	r.walker.Visit = r.decoder.Decode
	return r
}

func (r *reader) readPaths(ctx context.Context, paths []string) (*Recording, error) {
	total, err := source.Size(paths)
	if done := int64(0); r.options.Progress != nil {
		r.walker.Progress = func(bytes int) {
			done += int64(bytes)
			r.options.Progress(done, total)
		}
	}
	for i := 0; i < len(paths) && err == nil; i++ {
		err = r.walker.Path(ctx, paths[i])
	}
	if err == nil {
		err = r.collected.requireEvents()
	}
	naming := clusters.Naming{Cluster: r.options.Cluster}
	if r.options.Fleet {
		naming.Folders = paths
	}
	return r.finish(naming, err)
}

// finish returns the recording, unless the reading has failed.
func (r *reader) finish(naming clusters.Naming, err error) (*Recording, error) {
	if err == nil {
		err = r.collected.dateYearless()
	}
	recording := &Recording{collected: r.collected, keepWords: r.options.Config.KeepLogLines}
	if err == nil {
		naming.Labels = r.options.Labels
		recording.clusters = r.collected.census.Assign(naming)
		err = r.collected.dateStates()
	}
	if err != nil {
		r.collected.close()
		return nil, err
	}
	return recording, nil
}

// finishLive is finish for a sender that names its cluster. The recording can be
// empty, and then still counts what was skipped.
func (r *reader) finishLive(err error) (*Recording, error) {
	return r.finish(clusters.Naming{Cluster: r.options.Cluster}, err)
}
