// Package ingest turns logs into batches of events, for scan, for ship and for
// the HTTP intake alike.
//
// What it exports is the auditsift command's wiring. Its options are internal
// types, so other programs use the wire contract instead.
package ingest

import (
	"context"
	"io"

	"github.com/auditsift/auditsift/ingest/internal/decode"
	"github.com/auditsift/auditsift/ingest/internal/source"
	"github.com/auditsift/auditsift/internal/config"
)

// fileSortBudget is the memory in which files are sorted before disk is used.
const fileSortBudget = 64 << 20

// Options say how to read. The zero value will do for files.
type Options struct {
	Config config.Ingest
	// Labels describe the cluster.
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
	total, err := source.Size(paths)
	if err != nil {
		return nil, err
	}
	return record(options, fileSortBudget, func(walker *source.Walker) error {
		if done := int64(0); options.Progress != nil {
			walker.Progress = func(bytes int) {
				done += int64(bytes)
				options.Progress(done, total)
			}
		}
		for _, path := range paths {
			if err := walker.Path(ctx, path); err != nil {
				return err
			}
		}
		return nil
	})
}

func record(options Options, sortBudget int, walk func(*source.Walker) error) (*Recording, error) {
	collected := newCollector(sortBudget)
	err := walk(&source.Walker{
		Stdin:   options.Stdin,
		Visit:   decode.New(collected, options.Config.DropBodies).Decode,
		Damaged: collected.damaged,
	})
	if err == nil {
		err = collected.finish()
	}
	if err != nil {
		collected.close()
		return nil, err
	}
	return &Recording{collected: collected, labels: options.Labels}, nil
}
