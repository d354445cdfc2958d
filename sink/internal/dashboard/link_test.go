package dashboard

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func modules(main, other string) fstest.MapFS {
	return fstest.MapFS{
		"main.js":   {Data: []byte(main)},
		"other.js":  {Data: []byte(other)},
		"shared.js": {Data: []byte("export const one = 1;\r\nexport async function two() {}\r\nconst hidden = 3;\r\n")},
	}
}

func TestLinkPutsEachModuleOnceBeforeItsImporters(t *testing.T) {
	script, err := link(modules(
		"import { three } from \"./other.js\";\nimport { one, two } from \"./shared.js\";\n",
		"import { one } from \"./shared.js\";\nexport function three() {}\n",
	), "main.js")
	expect.OK(t, err)
	expect.Equal(t, "script", strings.Split(script, "\n"), []string{
		"const $shared = (() => {", "const one = 1;", "async function two() {}", "const hidden = 3;", "return { one, two };", "})();",
		"const $other = (() => {", "const { one } = $shared;", "function three() {}", "return { three };", "})();",
		"const $main = (() => {", "const { three } = $other;", "const { one, two } = $shared;", "return {  };", "})();", "",
	})
}

func TestLinkRefusesWhatItCannotJoin(t *testing.T) {
	for other, complaint := range map[string]string{
		`import { a } from "./main.js";`:      "main.js imports itself, by way of other.js",
		`import { a } from "./absent.js";`:    "absent.js",
		`import * as all from "./shared.js";`: "other.js: cannot link",
		`export let changing = 1;`:            "other.js: cannot link",
	} {
		_, err := link(modules(`import { a } from "./other.js";`, other), "main.js")
		expect.Contains(t, err, complaint)
	}
}
