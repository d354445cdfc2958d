package rules

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
)

// Files are the rule files under some paths, as they were at one moment.
type Files struct {
	files []file
	// barren are the paths that held none.
	barren []string
}

type file struct{ path, content string }

// Read takes each file, and each .yaml and .yml file under each folder.
func Read(paths []string) (Files, error) {
	w := walk{seen: map[string]bool{}}
	for _, path := range paths {
		before := w.found
		if err := w.visit(path, true); err != nil {
			return Files{}, fmt.Errorf("cannot read the rules: %w", err)
		}
		if w.found == before {
			w.barren = append(w.barren, path)
		}
	}
	return w.Files, nil
}

// Equal reports whether nothing has changed.
func (f Files) Equal(other Files) bool { return slices.Equal(f.files, other.files) }

// CheckEachPath refuses a folder with no rule file, which only a service can
// expect to fill later.
func (f Files) CheckEachPath() error {
	if len(f.barren) > 0 {
		return fmt.Errorf("the folder %s has no .yaml or .yml file of rules", f.barren[0])
	}
	return nil
}

type walk struct {
	Files
	// seen holds real paths, so that links make no loop and no second copy.
	seen map[string]bool
	// found counts files, and folders that are met again.
	found int
}

func (w *walk) visit(path string, named bool) error {
	isRules := named || slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
	info, err := os.Stat(path)
	switch {
	case !isRules && (err != nil || !info.IsDir()):
		return nil
	case err != nil:
		return err
	}
	if identity := realPath(path); w.seen[identity] {
		w.found++
		return nil
	} else if w.seen[identity] = true; info.IsDir() {
		return w.visitFolder(path)
	}
	content, err := text.ReadFile(path)
	w.files, w.found = append(w.files, file{path, string(content)}), w.found+1
	return err
}

func (w *walk) visitFolder(path string) error {
	entries, err := os.ReadDir(path)
	for i := 0; i < len(entries) && err == nil; i++ {
		// These are editors' files, and the ..data that a ConfigMap's links lead through.
		if name := entries[i].Name(); !strings.HasPrefix(name, ".") {
			err = w.visit(filepath.Join(path, name), false)
		}
	}
	return err
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
