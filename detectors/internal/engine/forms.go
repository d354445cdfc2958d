package engine

import (
	"embed"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// stages are shell commands that each undo one form, and pass on what is not in that form.
// They keep to what GNU's and BSD's tools share, and to jq 1.6. Tickets show them, so they
// have no comments. LC_ALL=C keeps awk and sed from failing on bytes that are not UTF-8, and
// entries quotes long numbers because jq would respell a time that a command looks for.
//
//go:embed stages/*.sh
var stages embed.FS

// forms are those that a cluster's input has come in, in order.
type forms []auditsiftv1.Form

func (f forms) with(more []auditsiftv1.Form) forms {
	for _, form := range more {
		if index, found := slices.BinarySearch(f, form); !found && auditsiftv1.Form_name[int32(form)] != "" {
			f = slices.Insert(f, index, form)
		}
	}
	return f
}

// stageFor is a stage, and the forms that call for it.
type stageFor struct {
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
	auditStages = []stageFor{
		{"split", forms{auditsiftv1.Form_FORM_SPLIT}}, {"csv", forms{auditsiftv1.Form_FORM_CSV}}, {"indented", forms{indented}}, {"base64", forms{encoded}},
		{"records", forms{encoded, indented, wrapped, cloudLogging, respelled}}, {"cloud-logging", forms{cloudLogging}}, {"respelled", forms{respelled}},
	}
	lineStages = []stageFor{{"indented", forms{indented}}, {"base64", forms{encoded}}, {"entries", forms{encoded, indented, wrapped}}}
)

// adapt makes a reproduce command that was written for plain logs work on these forms.
// A command that a detector has written itself may read something else, and stays as it is.
func (f forms) adapt(command string) string {
	var needed []stageFor
	switch readsAudit := strings.Contains(command, "jq -Rnr '\n  def at: "); {
	case readsAudit && slices.Contains(f, auditsiftv1.Form_FORM_OTHER):
		needed = []stageFor{{"other", f}}
	case readsAudit:
		needed = auditStages
	case strings.HasPrefix(command, "jq -Rnr '\n  [inputs "), strings.HasPrefix(command, "grep -aF -e '"), strings.HasPrefix(command, "awk 'index("):
		needed = lineStages
	}
	var pipeline []string
	for _, stage := range needed {
		if slices.ContainsFunc(stage.forms, func(form auditsiftv1.Form) bool { return slices.Contains(f, form) }) {
			text, _ := stages.ReadFile("stages/" + stage.file + ".sh") // Each is embedded.
			pipeline = append(pipeline, strings.TrimSpace(string(text)))
		}
	}
	return strings.Join(append(pipeline, command), " |\n")
}
