package dashboard

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// importLine and exportStart match the only forms of import and export that the modules
// may use. otherForm matches any that are left over.
var (
	importLine  = regexp.MustCompile(`(?m)^import (\{[\w, ]+\}) from "\./(\w+)\.js";$`)
	exportStart = regexp.MustCompile(`(?m)^export ((?:const|function|async function) (\w+))`)
	otherForm   = regexp.MustCompile(`(?m)^(import|export)\b.*`)
)

// link joins a module and the siblings that it imports into one script, each in a scope of its
// own. The page needs that because, as a file on disk, it has nowhere to import from.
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

// add appends a module to the script, after the modules that it imports. importers is the
// chain of modules that led here, which reveals a cycle.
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
	// A module becomes a constant named $module, so `import {a} from "./b.js"` becomes `const {a} = $b`.
	body := importLine.ReplaceAllString(source, "const $1 = $$$2;")
	body = exportStart.ReplaceAllString(body, "$1")
	if line := otherForm.FindString(body); line != "" {
		return fmt.Errorf("%s.js: cannot link %q", module, line)
	}
	fmt.Fprintf(&l.script, "const $%s = (() => {\n%sreturn { %s };\n})();\n", module, body, strings.Join(exports, ", "))
	l.done[module] = true
	return nil
}
