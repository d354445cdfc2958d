package tail

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// keepOpenFor is how long a file that is no longer listed is kept open after its last change, in case its writer goes on.
const keepOpenFor = time.Minute

// discover opens the files that the patterns match and the files that those were rotated to,
// and closes the files that are finished with.
func (t *Tailer) discover() {
	for _, f := range t.files {
		f.isListed = false
	}
	for path, isWanted := range t.list() {
		f := t.findOrOpen(path)
		if f == nil {
			continue
		}
		if isWanted && !f.isWanted {
			f.isWanted = true
			f.isDone = false
		}
		// A file can be listed under several paths, and then goes by one that is wanted.
		if isWanted || !f.isListed {
			f.path = path
			f.isListed = true
		}
	}
	t.files = slices.DeleteFunc(t.files, func(f *file) bool {
		isFinished := !f.isListed && f.isDone && time.Since(f.changedAt) > keepOpenFor
		if isFinished {
			f.close()
		}
		return isFinished
	})
	// Older logs go first, so that events arrive roughly in order.
	slices.SortStableFunc(t.files, func(a, b *file) int { return a.info.ModTime().Compare(b.info.ModTime()) })
}

// findOrOpen returns the file at a path, and opens it if it is not open under any path yet.
// It returns nil if the path is not a regular file or cannot be opened.
func (t *Tailer) findOrOpen(path string) *file {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	for _, f := range t.files {
		if os.SameFile(f.info, info) {
			return f
		}
	}
	f, err := openFile(path)
	t.reportReadError(path, err)
	if err != nil {
		return nil
	}
	t.files = append(t.files, f)
	return f
}

func openFile(path string) (*file, error) {
	handle, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := handle.Stat()
	if err != nil {
		_ = handle.Close() // The error from Stat says more.
		return nil, err
	}
	// A file that has long been unchanged counts as idle at once. Any other file has to be watched for a while first.
	changedAt := time.Now()
	if time.Since(info.ModTime()) > keepOpenFor {
		changedAt = info.ModTime()
	}
	return &file{handle: handle, info: info, changedAt: changedAt}, nil
}

// listing collects the paths to look at in one poll.
type listing struct {
	// isWanted has an entry for each path. The value is false for a path that is only a neighbour.
	isWanted map[string]bool
	// logNames holds, by folder, the names of the logs whose neighbours are to be listed too.
	logNames map[string][]string
}

// list returns the paths to look at, and whether each is wanted or is only a neighbour.
func (t *Tailer) list() map[string]bool {
	found := listing{isWanted: map[string]bool{}, logNames: map[string][]string{}}
	for _, pattern := range t.patterns {
		t.listPattern(found, pattern)
	}
	for folder := range found.logNames {
		found.addNeighbours(folder, t.offsets.Since)
	}
	// The offsets file, its lock and its next version can lie in a folder that is followed.
	maps.DeleteFunc(found.isWanted, func(path string, _ bool) bool { return strings.HasPrefix(path, t.offsets.path) })
	return found.isWanted
}

func (t *Tailer) listPattern(found listing, pattern string) {
	// A log that has been rotated, and has no successor yet, matches no glob.
	for _, known := range t.offsets.Cursors {
		if matched, _ := filepath.Match(pattern, known.Path); matched {
			found.addLogName(known.Path)
		}
	}
	matches, _ := filepath.Glob(pattern) // Open has checked the pattern.
	if _, err := os.Lstat(pattern); err == nil || !isGlob(pattern) {
		// A plain path is listed even if it is missing, as it can be in the middle of a rotation.
		matches = []string{pattern}
	}
	for _, match := range matches {
		if info, err := os.Stat(match); err == nil && info.IsDir() {
			t.listFolder(found, match)
			continue
		}
		found.isWanted[match] = true
		found.addLogName(match)
	}
}

func (t *Tailer) listFolder(found listing, folder string) {
	_ = filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		t.reportReadError(path, err)
		if err != nil || entry.IsDir() {
			return nil
		}
		found.isWanted[path] = true
		if entry.Type()&fs.ModeSymlink != 0 {
			found.addLogName(path)
		}
		return nil
	})
}

// addLogName asks for the neighbours of a path. If the path is a link, it asks for those of the
// link's target too, because the kubelet rotates a log in the target's folder.
func (l listing) addLogName(path string) {
	target, err := os.Readlink(path)
	if err == nil && !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	for _, each := range []string{path, target} {
		folder, name := filepath.Split(each)
		if name != "" && !slices.Contains(l.logNames[folder], name) {
			l.logNames[folder] = append(l.logNames[folder], name)
		}
	}
}

// addNeighbours lists the files in a folder whose names resemble a log's name. A file that was rotated after
// followingSince is wanted even if its log is not known, because a log can begin and be rotated between two polls.
func (l listing) addNeighbours(folder string, followingSince time.Time) {
	entries, _ := os.ReadDir(folder) // A folder that cannot be listed has no neighbours to read.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		for _, logName := range l.logNames[folder] {
			isNeighbour, isRotated := compareNames(logName, entry.Name())
			if isNeighbour && !l.isWanted[path] {
				info, err := entry.Info()
				l.isWanted[path] = isRotated && err == nil && !info.ModTime().Before(followingSince)
			}
		}
	}
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

var (
	// rotationSuffix matches what follows the log's whole name, as in audit.log.1 or audit.log-20260102.gz.
	rotationSuffix = regexp.MustCompile(`^[.-]\d[\dT._:-]*(\.(gz|zst|bz2))?$`)
	// rotationInfix matches what follows the log's name without its extension. The API server turns audit.log into
	// audit-2026-01-02T15-04-05.000.log, and logrotate's extension option turns it into audit.1.log or audit-20260102.log.
	rotationInfix = regexp.MustCompile(`^(-\d{4}-?\d\d-?\d\d[\dT.-]*|\.\d+)(\.[A-Za-z]+)?(\.(gz|zst))?$`)
)

// compareNames reports whether another file's name starts like a log's name, and whether it is a name that rotation gives the log.
func compareNames(logName, other string) (isNeighbour, isRotated bool) {
	stem := strings.TrimSuffix(logName, filepath.Ext(logName))
	afterStem, isNeighbour := strings.CutPrefix(other, stem)
	afterName, hasWholeName := strings.CutPrefix(other, logName)
	isRotated = hasWholeName && rotationSuffix.MatchString(afterName) || rotationInfix.MatchString(afterStem)
	return isNeighbour, isRotated
}
