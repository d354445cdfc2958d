package audit

import (
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Each name stands at its value in the wire contract, and "" at unspecified.
var (
	stages = []string{
		auditsiftv1.Stage_STAGE_REQUEST_RECEIVED:  "RequestReceived",
		auditsiftv1.Stage_STAGE_RESPONSE_STARTED:  "ResponseStarted",
		auditsiftv1.Stage_STAGE_RESPONSE_COMPLETE: "ResponseComplete",
		auditsiftv1.Stage_STAGE_PANIC:             "Panic",
	}
	levels = []string{
		auditsiftv1.Level_LEVEL_METADATA:         "Metadata",
		auditsiftv1.Level_LEVEL_REQUEST:          "Request",
		auditsiftv1.Level_LEVEL_REQUEST_RESPONSE: "RequestResponse",
	}
)

// StageNames returns every stage's name, in alphabetical order.
func StageNames() []string { return slices.Sorted(slices.Values(stages[1:])) }

// ParseStage returns the unspecified stage for an unknown name.
func ParseStage(name string) auditsiftv1.Stage {
	return auditsiftv1.Stage(max(0, slices.Index(stages, name)))
}

// ParseLevel returns the unspecified level for an unknown name.
func ParseLevel(name string) auditsiftv1.Level {
	return auditsiftv1.Level(max(0, slices.Index(levels, name)))
}

// StageName is the inverse of [ParseStage].
func StageName(stage auditsiftv1.Stage) string { return stages[stage] }

// LevelName is the inverse of [ParseLevel].
func LevelName(level auditsiftv1.Level) string { return levels[level] }
