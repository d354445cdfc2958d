package decode

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// runBytes is how much a parallel decoder reads at once. It fits the cache.
	runBytes = 1 << 20
	// ordinaryLine is the longest line that is waited for here.
	ordinaryLine = 16 << 10
	// linesPerShare are enough to be worth handing to another core.
	linesPerShare = 64
)

// lineRun is the whole lines at the start of the window that the API server wrote.
type lineRun struct {
	lines   [][]byte
	results []extracted
	// most is how many lines the next run may have. It starts small after a
	// line that was no record, so that many such lines waste little.
	most int
}

// auditLines is the short way for the API server's own format: each line is one
// record, so it needs no measuring first, and lines can be read side by side. It
// reports false, having done nothing, if the window starts with anything else.
func (d *Decoder) auditLines(in *window) bool {
	if first, whole := in.peekLine(ordinaryLine); !whole || !bytes.HasPrefix(first, auditOpening) {
		return false
	}
	run := &d.run
	run.lines, run.most = run.lines[:0], max(run.most, 1)
	for rest := in.rest(); len(run.lines) < run.most && bytes.HasPrefix(rest, auditOpening); {
		line, after, whole := bytes.Cut(rest, []byte{'\n'})
		if !whole && in.err == nil {
			break
		}
		run.lines, rest = append(run.lines, line), after
	}
	read := run.read(&d.options)
	for i := 0; i < read && d.err == nil; i++ {
		d.deliver(&run.results[i], in.line)
		in.start += len(run.lines[i])
		if in.start < len(in.buffer) {
			in.start, in.line = in.start+1, in.line+1
		}
	}
	const longestRun = 1024
	if run.most = min(2*run.most, longestRun); read < len(run.lines) || !d.options.Parallel {
		run.most = 1
	}
	return read > 0
}

// read returns how many lines, from the first, were records.
func (r *lineRun) read(options *Options) int {
	if len(r.results) < len(r.lines) {
		r.results = make([]extracted, r.most)
	}
	if len(r.lines) == 1 {
		if r.results[0].read(r.lines[0], options) {
			return 1
		}
		return 0
	}
	// Shares are taken in turn, so a core that is busy elsewhere holds up no other.
	var taken atomic.Int64
	isRecord := make([]bool, len(r.lines))
	work := func() {
		for from := int(taken.Add(linesPerShare)) - linesPerShare; from < len(r.lines); from = int(taken.Add(linesPerShare)) - linesPerShare {
			for i := from; i < min(from+linesPerShare, len(r.lines)); i++ {
				isRecord[i] = r.results[i].read(r.lines[i], options)
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(r.lines)/linesPerShare) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return slices.Index(append(isRecord, false), false)
}
