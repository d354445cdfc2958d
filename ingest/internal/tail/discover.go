package tail

import (
	"io/fs"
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

// list says of each path whether it is wanted, or only a neighbour.
func (t *Tailer) list() map[string]bool {
	paths, named := map[string]bool{}, map[string][]string{}
	name := func(path string) {
		// A link's target is rotated where it lies, as the kubelet's are.
		target, err := os.Readlink(path)
		if err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		for _, each := range []string{path, target} {
			if folder, base := filepath.Split(each); base != "" && !slices.Contains(named[folder], base) {
				named[folder] = append(named[folder], base)
			}
		}
	}
	for _, pattern := range t.patterns {
		// A log that has been rotated and not begun again matches no glob.
		for _, known := range t.offsets.Cursors {
			if matched, _ := filepath.Match(pattern, known.Path); matched {
				name(known.Path)
			}
		}
		matches, _ := filepath.Glob(pattern) // Open has checked the pattern.
		if _, err := os.Lstat(pattern); err == nil || !isGlob(pattern) {
			// A file can be missing in mid-rotation.
			matches = []string{pattern}
		}
		for _, match := range matches {
			if info, err := os.Stat(match); err != nil || !info.IsDir() {
				paths[match] = true
				name(match)
				continue
			}
			_ = filepath.WalkDir(match+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				if t.complain(path, err); err == nil && !entry.IsDir() {
					if paths[path] = true; entry.Type()&fs.ModeSymlink != 0 {
						name(path)
					}
				}
				return nil
			})
		}
	}
	for folder, names := range named {
		entries, _ := os.ReadDir(folder) // Without the listing there are no neighbours to read.
		for _, entry := range entries {
			path := filepath.Join(folder, entry.Name())
			for i := 0; i < len(names) && !paths[path]; i++ {
				if isNeighbour, isRotated := relation(names[i], entry.Name()); isNeighbour {
					// One rotated since following began can have come and gone unseen.
					info, err := entry.Info()
					paths[path] = isRotated && err == nil && !info.ModTime().Before(t.offsets.Since)
				}
			}
		}
	}
	for path := range paths {
		if strings.HasPrefix(path, t.offsets.path) {
			delete(paths, path)
		}
	}
	return paths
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
