package engine

import (
	"embed"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// stageFiles are the stages that can go before a reproduce command. Each is a shell command
// that undoes one form of input, such as base64, and passes on what is not in that form.
// They keep to what GNU's and BSD's tools share, and to jq 1.6. Tickets show them, so they
// have no comments. LC_ALL=C keeps awk and sed from failing on bytes that are not UTF-8, and
// entries.sh quotes long numbers because jq would respell a time that a command looks for.
//
//go:embed stages/*.sh
var stageFiles embed.FS

// forms is a sorted set of the forms that input can come in.
type forms []auditsiftv1.Form

// with returns the set with more forms added. It ignores forms that this release does not know.
func (f forms) with(more []auditsiftv1.Form) forms {
	for _, form := range more {
		if index, found := slices.BinarySearch(f, form); !found && auditsiftv1.Form_name[int32(form)] != "" {
			f = slices.Insert(f, index, form)
		}
	}
	return f
}

// stage names a file of stageFiles, and the forms that call for it.
type stage struct {
	file  string
	forms forms
}

const (
	indented     = auditsiftv1.Form_FORM_INDENTED
	wrapped      = auditsiftv1.Form_FORM_WRAPPED
	cloudLogging = auditsiftv1.Form_FORM_CLOUD_LOGGING
	respelled    = auditsiftv1.Form_FORM_RESPELLED
	encoded      = auditsiftv1.Form_FORM_BASE64
)

var (
	// auditStages and lineStages are in the order that they run in.
	auditStages = []stage{
		{"split", forms{auditsiftv1.Form_FORM_SPLIT}},
		{"csv", forms{auditsiftv1.Form_FORM_CSV}},
		{"indented", forms{indented}},
		{"base64", forms{encoded}},
		{"records", forms{encoded, indented, wrapped, cloudLogging, respelled}},
		{"cloud-logging", forms{cloudLogging}},
		{"respelled", forms{respelled}},
	}
	lineStages = []stage{
		{"indented", forms{indented}},
		{"base64", forms{encoded}},
		{"entries", forms{encoded, indented, wrapped}},
	}
)

// adapt makes a reproduce command that was written for plain logs work on these forms.
// A command that a detector has written itself may read something else, and stays as it is.
func (f forms) adapt(command string) string {
	var pipeline []string
	for _, stage := range f.stagesFor(command) {
		if slices.ContainsFunc(stage.forms, func(form auditsiftv1.Form) bool { return slices.Contains(f, form) }) {
			text, _ := stageFiles.ReadFile("stages/" + stage.file + ".sh") // Every stage's file is embedded.
			pipeline = append(pipeline, strings.TrimSpace(string(text)))
		}
	}
	return strings.Join(append(pipeline, command), " |\n")
}

// stagesFor returns the stages that a command may need. It recognizes the commands that
// auditsift writes by how they begin, and returns no stage for any other command.
func (f forms) stagesFor(command string) []stage {
	readsAudit := strings.Contains(command, "jq -Rnr '\n  def at: ")
	readsLines := strings.HasPrefix(command, "jq -Rnr '\n  [inputs ") ||
		strings.HasPrefix(command, "grep -aF -e '") ||
		strings.HasPrefix(command, "awk 'index(")
	switch {
	case readsAudit && slices.Contains(f, auditsiftv1.Form_FORM_OTHER):
		return []stage{{"other", f}}
	case readsAudit:
		return auditStages
	case readsLines:
		return lineStages
	}
	return nil
}
