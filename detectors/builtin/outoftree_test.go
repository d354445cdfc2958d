package builtin_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// Anyone must be able to copy a built-in detector into a module of their own and change it
// there. The compiler refuses such a copy if it imports an internal package.
func TestEveryDetectorBuildsOutOfTheTree(t *testing.T) {
	root, err := filepath.Abs(filepath.Join("..", ".."))
	expect.OK(t, err)
	explanations, err := filepath.Glob(filepath.Join("..", "*", "explain.txt"))
	expect.OK(t, err)
	if len(explanations) != len(builtin.All()) {
		t.Fatalf("%d packages have an explain.txt, but there are %d built-in detectors", len(explanations), len(builtin.All()))
	}

	module := t.TempDir()
	for _, explanation := range explanations {
		from := filepath.Dir(explanation)
		copyDetector(t, from, filepath.Join(module, filepath.Base(from)))
	}
	writeModuleFiles(t, module, root)

	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "./...")
	build.Dir = module
	build.Env = append(os.Environ(), "GOWORK=off", "GOPROXY=off", "GOFLAGS=")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("the copies of the built-in detectors do not build: %v\n%s", err, output)
	}
}

// copyDetector copies a package's explain.txt and its Go files, without its tests.
func copyDetector(t *testing.T, from, to string) {
	t.Helper()
	expect.OK(t, os.Mkdir(to, 0o700))
	entries, err := os.ReadDir(from)
	expect.OK(t, err)
	for _, entry := range entries {
		name := entry.Name()
		isSource := strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
		if isSource || name == "explain.txt" {
			copyFile(t, filepath.Join(from, name), filepath.Join(to, name))
		}
	}
}

// writeModuleFiles makes a folder a module that requires the one at root. It also takes over
// that module's own requirements, so that the build needs only what is in the module cache.
func writeModuleFiles(t *testing.T, module, root string) {
	t.Helper()
	const auditsift = "github.com/auditsift/auditsift"
	copyFile(t, filepath.Join(root, "go.mod"), filepath.Join(module, "go.mod"))
	copyFile(t, filepath.Join(root, "go.sum"), filepath.Join(module, "go.sum"))
	edit := exec.CommandContext(t.Context(), "go", "mod", "edit",
		"-module=example.com/mydetectors", "-require="+auditsift+"@v0.0.0", "-replace="+auditsift+"="+root)
	edit.Dir = module
	if output, err := edit.CombinedOutput(); err != nil {
		t.Fatalf("go mod edit: %v\n%s", err, output)
	}
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	expect.OK(t, err)
	expect.OK(t, os.WriteFile(to, content, 0o600))
}
