package panics

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors/internal/podlog"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

var (
	// client-go's older form gives the value twice, and the second time as the runtime would print it.
	valueAndText = regexp.MustCompile(`^(?:".*"|[\w&*.]+\{.*\}) \((.*)\)$`)
	// A field from JSON has no quotes, and ends where the next begins.
	panicField   = regexp.MustCompile(`(?m)\bpanic"?=(?:"((?:[^"\\]|\\.)*)"|(.+?)(?: \w+=|$))`)
	afterMessage = regexp.MustCompile(` \[recovered[^\]]*\].*|"? (?:stacktrace|stack|controller|logger|reconcileID)"?=.*|\\n.*`)
)

// messageOf returns the panic's own words, the same whoever has caught and logged it.
func messageOf(line podlog.Line) string {
	message := line.Find(logline.Panic)["answer"]
	if field := panicField.FindStringSubmatch(line.Message); field != nil {
		message = cmp.Or(field[1], field[2])
	}
	message = afterMessage.ReplaceAllString(message, "")
	if both := valueAndText.FindStringSubmatch(message); both != nil {
		message = both[1]
	}
	if strings.HasPrefix(message, "goroutine ") {
		return ""
	}
	return podlog.Quote(message)
}

// frame is one call of a stack trace.
type frame struct {
	Function string `json:"function"`
	// Place is its file and line.
	Place string `json:"place,omitempty"`
}

func (f frame) String() string {
	if f.Place == "" {
		return f.Function
	}
	return f.Function + " (" + path.Base(f.Place) + ")"
}

var (
	callLine  = regexp.MustCompile(`^(panic|[\w./@%~-]+\.[\w.*()\[\]·-]*?[\w\]])(?:\((?:0x|\{|\.\.\.|\))[^()]*\)?)?$`)
	placeLine = regexp.MustCompile(`^\S+\.(?:go|s):\d+`)
)

// framesOf reads the calls below the last panic in the last trace of the goroutine that panicked.
func framesOf(entry string) (frames []frame) {
	// A structured entry holds its trace as a quoted text.
	entry = strings.NewReplacer(`\n`, "\n", `\t`, "\t").Replace(entry)
	if _, crash, hasCrashed := strings.Cut(entry, "\npanic: "); hasCrashed && strings.Contains(crash, "\ngoroutine ") {
		entry = crash
	}
	for line := range strings.Lines(entry) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "created by ") || strings.HasPrefix(line, "goroutine ") && len(frames) > 0 {
			break
		}
		if place := placeLine.FindString(line); place != "" && len(frames) > 0 {
			frames[len(frames)-1].Place = cmp.Or(frames[len(frames)-1].Place, place)
		} else if call := callLine.FindStringSubmatch(line); call != nil {
			frames = append(frames, frame{Function: call[1]})
		}
	}
	// What stands above the panic is the code that caught it.
	for i, each := range slices.Backward(frames) {
		if each.Function == "panic" || each.Function == "runtime.gopanic" {
			return frames[i+1:]
		}
	}
	return frames
}

// frameworks are the libraries that nearly every controller's trace passes through.
var frameworks = []string{"k8s.io/apimachinery/", "k8s.io/client-go/", "k8s.io/klog", "sigs.k8s.io/controller-runtime", "golang.org/", "go.uber.org/", "github.com/go-logr/"}

func (f frame) isRuntimeOrFramework() bool {
	module, _, _ := strings.Cut(f.Function, "/")
	if !strings.Contains(f.Function, "/") {
		module, _, _ = strings.Cut(module, ".")
	}
	// Only the standard library's paths have no dot in their first part. A program's own can lack it too, but not in Go's tree.
	isStandard := !strings.Contains(module, ".") && module != "main" && (f.Place == "" || strings.Contains(f.Place, "/src/"+module+"/") || strings.HasPrefix(f.Place, module+"/"))
	return isStandard || module == "runtime" || slices.ContainsFunc(frameworks, func(prefix string) bool { return strings.Contains(f.Function, prefix) })
}

func (f frame) isDependency() bool {
	return strings.Contains(f.Place, "/vendor/") || strings.Contains(f.Place, "@v")
}

// firstOwnFrame prefers the program's own code, then any library that is no framework. It can be empty.
func firstOwnFrame(entry string) frame {
	frames := slices.DeleteFunc(framesOf(entry), frame.isRuntimeOrFramework)
	if len(frames) == 0 {
		return frame{}
	}
	return frames[max(0, slices.IndexFunc(frames, func(f frame) bool { return !f.isDependency() }))]
}
