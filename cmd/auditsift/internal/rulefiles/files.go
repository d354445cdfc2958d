// Package rulefiles finds the files of YAML rules on disk and watches them for
// changes. Package rules, which knows nothing of files, turns their contents into
// detectors. Start with Read.
package rulefiles

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors/rules"
	"github.com/auditsift/auditsift/internal/text"
)

// Files are the rule files under some paths, as they were at one moment.
type Files struct {
	files []rules.File
	// emptyFolders are the paths given to Read that held no rule file.
	emptyFolders []string
}

// Read reads each path that is a file, whatever its name, and each .yaml and .yml
// file under each path that is a folder.
func Read(paths []string) (Files, error) {
	w := walker{seen: map[string]bool{}}
	for _, path := range paths {
		foundBefore := w.found
		if err := w.visit(path, true); err != nil {
			return Files{}, fmt.Errorf("cannot read the rules: %w", err)
		}
		if w.found == foundBefore {
			w.emptyFolders = append(w.emptyFolders, path)
		}
	}
	return w.Files, nil
}

// Load compiles the rules in the files. See rules.Load.
func (f Files) Load(builtinNames []string) ([]*rules.Rule, error) {
	return rules.Load(f.files, builtinNames)
}

// CheckEachPath returns an error if a folder held no rule file. A service skips
// this check, because its folder may be filled later.
func (f Files) CheckEachPath() error {
	if len(f.emptyFolders) > 0 {
		return fmt.Errorf("the folder %s has no .yaml or .yml file of rules", f.emptyFolders[0])
	}
	return nil
}

// walker collects the rule files under a series of paths.
type walker struct {
	Files
	// seen holds the real path of everything visited, so that symbolic links cause
	// neither an endless walk nor a second copy of a file.
	seen map[string]bool
	// found counts the files read, and the files and folders met a second time. A path
	// that only repeats an earlier path therefore does not count as empty.
	found int
}

// visit reads a file or walks a folder. A path that the user named is read
// whatever its extension, and must exist.
func (w *walker) visit(path string, namedByUser bool) error {
	extension := strings.ToLower(filepath.Ext(path))
	wanted := namedByUser || slices.Contains([]string{".yaml", ".yml"}, extension)
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	if !wanted && !isFolder {
		return nil
	}
	if err != nil {
		return err
	}

	identity := realPath(path)
	if w.seen[identity] {
		w.found++
		return nil
	}
	w.seen[identity] = true
	if isFolder {
		return w.visitFolder(path)
	}
	content, err := text.ReadFile(path)
	if err != nil {
		return err
	}
	w.files = append(w.files, rules.File{Path: path, Content: string(content)})
	w.found++
	return nil
}

func (w *walker) visitFolder(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		// Hidden entries are editors' temporary files, and the ..data folder that a
		// mounted ConfigMap's links point into.
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := w.visit(filepath.Join(path, entry.Name()), false); err != nil {
			return err
		}
	}
	return nil
}

// realPath makes a path absolute and resolves its symbolic links, as far as it can.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
