package dashboard

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// The only forms of import and export that the modules may use.
var (
	importLine  = regexp.MustCompile(`(?m)^import (\{[\w, ]+\}) from "\./(\w+)\.js";$`)
	exportStart = regexp.MustCompile(`(?m)^export ((?:const|function|async function) (\w+))`)
	otherForm   = regexp.MustCompile(`(?m)^(import|export)\b.*`)
)

// link joins a module and the siblings that it imports into one script, each in
// a scope of its own. A file on disk has nowhere to import from.
func link(files fs.FS, entry string) (string, error) {
	l := linker{files: files, folder: path.Dir(entry), done: map[string]bool{}}
	err := l.add(strings.TrimSuffix(path.Base(entry), ".js"), nil)
	return l.script.String(), err
}

type linker struct {
	files  fs.FS
	folder string
	done   map[string]bool
	script strings.Builder
}

func (l *linker) add(module string, importers []string) error {
	if l.done[module] {
		return nil
	}
	if slices.Contains(importers, module) {
		return fmt.Errorf("%s.js imports itself, by way of %s.js", module, importers[len(importers)-1])
	}
	source, err := readText(l.files, path.Join(l.folder, module+".js"))
	if err != nil {
		return err
	}
	for _, imported := range importLine.FindAllStringSubmatch(source, -1) {
		if err := l.add(imported[2], append(importers, module)); err != nil {
			return err
		}
	}
	var exports []string
	for _, exported := range exportStart.FindAllStringSubmatch(source, -1) {
		exports = append(exports, exported[2])
	}
	body := exportStart.ReplaceAllString(importLine.ReplaceAllString(source, "const $1 = $$$2;"), "$1")
	if line := otherForm.FindString(body); line != "" {
		return fmt.Errorf("%s.js: cannot link %q", module, line)
	}
	fmt.Fprintf(&l.script, "const $%s = (() => {\n%sreturn { %s };\n})();\n", module, body, strings.Join(exports, ", "))
	l.done[module] = true
	return nil
}
