package panics

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors/kit/podlog"
)

var (
	// valueAndText matches client-go's older form, which gives the panic's value twice. It
	// captures the second, which is how the runtime would print it.
	valueAndText = regexp.MustCompile(`^(?:".*"|[\w&*.]+\{.*\}) \((.*)\)$`)
	// panicField captures a structured line's panic field. In a line that was written as JSON
	// the field has no quotes, and ends where the next field begins.
	panicField = regexp.MustCompile(`(?m)\bpanic"?=(?:"((?:[^"\\]|\\.)*)"|(.+?)(?: \w+=|$))`)
	// afterMessage matches whatever a logger writes after the panic's own words.
	afterMessage = regexp.MustCompile(` \[recovered[^\]]*\].*|"? (?:stacktrace|stack|controller|logger|reconcileID)"?=.*|\\n.*`)
)

// messageOf returns the panic's own words, the same whoever has caught and logged it.
func messageOf(line podlog.Line) string {
	message := line.Parts(podlog.Panic)["answer"]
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
	return podlog.Excerpt(message)
}

// frame is one call of a stack trace.
type frame struct {
	Function string `json:"function"`
	// Place is the call's file and line, if the trace gives them.
	Place string `json:"place,omitempty"`
}

func (f frame) String() string {
	if f.Place == "" {
		return f.Function
	}
	return f.Function + " (" + path.Base(f.Place) + ")"
}

var (
	// A stack trace has two lines for each call: callLine captures the function, and placeLine matches its file and line.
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
	// The frames above the panic belong to the code that caught it.
	for i, each := range slices.Backward(frames) {
		if each.Function == "panic" || each.Function == "runtime.gopanic" {
			return frames[i+1:]
		}
	}
	return frames
}

// frameworks are the libraries that nearly every controller's trace passes through.
var frameworks = []string{
	"k8s.io/apimachinery/", "k8s.io/client-go/", "k8s.io/klog", "sigs.k8s.io/controller-runtime",
	"golang.org/", "go.uber.org/", "github.com/go-logr/",
}

func (f frame) isRuntimeOrFramework() bool {
	return f.isStandardLibrary() || slices.ContainsFunc(frameworks, func(prefix string) bool { return strings.Contains(f.Function, prefix) })
}

func (f frame) isStandardLibrary() bool {
	// root is the first element of the function's import path.
	root, _, hasSlash := strings.Cut(f.Function, "/")
	if !hasSlash {
		root, _, _ = strings.Cut(root, ".")
	}
	if root == "runtime" {
		return true
	}
	if root == "main" || strings.Contains(root, ".") {
		return false
	}
	// A program's own module can lack a dot too, but its files are not in Go's source tree.
	return f.Place == "" || strings.Contains(f.Place, "/src/"+root+"/") || strings.HasPrefix(f.Place, root+"/")
}

func (f frame) isDependency() bool {
	return strings.Contains(f.Place, "/vendor/") || strings.Contains(f.Place, "@v")
}

// firstOwnFrame returns the innermost frame in the program's own code, or else in a library
// that is not one of the frameworks. It returns the zero frame if there is neither.
func firstOwnFrame(entry string) frame {
	frames := slices.DeleteFunc(framesOf(entry), frame.isRuntimeOrFramework)
	if len(frames) == 0 {
		return frame{}
	}
	for _, f := range frames {
		if !f.isDependency() {
			return f
		}
	}
	return frames[0]
}
