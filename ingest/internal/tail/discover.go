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

// lingerAfter is how long a file that has lost its name is kept open for its writer.
const lingerAfter = time.Minute

// discover opens what the patterns match, and what those files were rotated to.
func (t *Tailer) discover() {
	for _, open := range t.files {
		open.isListed = false
	}
	for path, isWanted := range t.list() {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		index := slices.IndexFunc(t.files, func(open *file) bool { return os.SameFile(open.info, info) })
		if index < 0 {
			if index = len(t.files); !t.open(path) {
				continue
			}
		}
		open := t.files[index]
		if isWanted && !open.isWanted {
			open.isWanted, open.isDone = true, false
		}
		if isWanted || !open.isListed {
			open.path, open.isListed = path, true
		}
	}
	t.files = slices.DeleteFunc(t.files, func(open *file) bool {
		isOver := !open.isListed && open.isDone && time.Since(open.changedAt) > lingerAfter
		if isOver {
			open.close()
		}
		return isOver
	})
	// Older logs go first, so that events arrive roughly in order.
	slices.SortStableFunc(t.files, func(a, b *file) int { return a.info.ModTime().Compare(b.info.ModTime()) })
}

func (t *Tailer) open(path string) bool {
	handle, err := os.Open(path)
	var info os.FileInfo
	if err == nil {
		if info, err = handle.Stat(); err != nil {
			_ = handle.Close() // The error from Stat says more.
		}
	}
	if t.complain(path, err); err != nil {
		return false
	}
	// A file that has long been unchanged need not be watched to know it.
	changedAt := time.Now()
	if time.Since(info.ModTime()) > lingerAfter {
		changedAt = info.ModTime()
	}
	t.files = append(t.files, &file{handle: handle, info: info, changedAt: changedAt})
	return true
}

// listing is the files to look at in one poll.
type listing struct {
	// paths says of each whether it is wanted, or only a neighbour.
	paths map[string]bool
	// logs holds, by folder, the names whose neighbours are looked for.
	logs map[string][]string
}

func (t *Tailer) list() map[string]bool {
	found := listing{map[string]bool{}, map[string][]string{}}
	for _, pattern := range t.patterns {
		t.listPattern(found, pattern)
	}
	for folder := range found.logs {
		found.addNeighbours(folder, t.offsets.Since)
	}
	maps.DeleteFunc(found.paths, func(path string, _ bool) bool { return strings.HasPrefix(path, t.offsets.path) })
	return found.paths
}

func (t *Tailer) listPattern(found listing, pattern string) {
	// A log that has been rotated and not begun again matches no glob.
	for _, known := range t.offsets.Cursors {
		if matched, _ := filepath.Match(pattern, known.Path); matched {
			found.lookBeside(known.Path)
		}
	}
	matches, _ := filepath.Glob(pattern) // Open has checked the pattern.
	if _, err := os.Lstat(pattern); err == nil || !isGlob(pattern) {
		// A file can be missing in mid-rotation.
		matches = []string{pattern}
	}
	for _, match := range matches {
		if info, err := os.Stat(match); err == nil && info.IsDir() {
			t.listFolder(found, match)
			continue
		}
		found.paths[match] = true
		found.lookBeside(match)
	}
}

func (t *Tailer) listFolder(found listing, folder string) {
	_ = filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if t.complain(path, err); err != nil || entry.IsDir() {
			return nil
		}
		if found.paths[path] = true; entry.Type()&fs.ModeSymlink != 0 {
			found.lookBeside(path)
		}
		return nil
	})
}

// lookBeside takes a link's target too, which is rotated where it lies, as the
// kubelet's are.
func (l listing) lookBeside(path string) {
	target, err := os.Readlink(path)
	if err == nil && !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(path), target)
	}
	for _, each := range []string{path, target} {
		if folder, base := filepath.Split(each); base != "" && !slices.Contains(l.logs[folder], base) {
			l.logs[folder] = append(l.logs[folder], base)
		}
	}
}

func (l listing) addNeighbours(folder string, since time.Time) {
	entries, _ := os.ReadDir(folder) // Without the listing there are no neighbours to read.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		for _, log := range l.logs[folder] {
			if isNeighbour, isRotated := relation(log, entry.Name()); isNeighbour && !l.paths[path] {
				// One rotated since following began can have come and gone unseen.
				info, err := entry.Info()
				l.paths[path] = isRotated && err == nil && !info.ModTime().Before(since)
			}
		}
	}
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

var (
	rotationSuffix = regexp.MustCompile(`^[.-]\d[\dT._:-]*(\.(gz|zst|bz2))?$`)
	// The API server turns audit.log into audit-2026-01-02T15-04-05.000.log, and
	// logrotate's extension option into audit.1.log or audit-20260102.log.
	rotationInfix = regexp.MustCompile(`^(-\d{4}-?\d\d-?\d\d[\dT.-]*|\.\d+)(\.[A-Za-z]+)?(\.(gz|zst))?$`)
)

func relation(log, other string) (isNeighbour, isRotated bool) {
	rest, isNeighbour := strings.CutPrefix(other, strings.TrimSuffix(log, filepath.Ext(log)))
	suffix, hasWholeName := strings.CutPrefix(other, log)
	return isNeighbour, hasWholeName && rotationSuffix.MatchString(suffix) || rotationInfix.MatchString(rest)
}
