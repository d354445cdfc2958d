package audit

import (
	"slices"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// stageNames and levelNames hold the API server's names, each at the index of its value in the wire
// contract. The unspecified value has the name "".
var (
	stageNames = []string{
		auditsiftv1.Stage_STAGE_REQUEST_RECEIVED:  "RequestReceived",
		auditsiftv1.Stage_STAGE_RESPONSE_STARTED:  "ResponseStarted",
		auditsiftv1.Stage_STAGE_RESPONSE_COMPLETE: "ResponseComplete",
		auditsiftv1.Stage_STAGE_PANIC:             "Panic",
	}
	levelNames = []string{
		auditsiftv1.Level_LEVEL_METADATA:         "Metadata",
		auditsiftv1.Level_LEVEL_REQUEST:          "Request",
		auditsiftv1.Level_LEVEL_REQUEST_RESPONSE: "RequestResponse",
	}
)

// StageNames returns the name of every stage, in alphabetical order.
func StageNames() []string { return slices.Sorted(slices.Values(stageNames[1:])) }

// ParseStage returns the stage with the given name, or the unspecified stage for an unknown name.
func ParseStage(name string) auditsiftv1.Stage {
	return auditsiftv1.Stage(max(0, slices.Index(stageNames, name)))
}

// ParseLevel returns the audit level with the given name, or the unspecified level for an unknown name.
func ParseLevel(name string) auditsiftv1.Level {
	return auditsiftv1.Level(max(0, slices.Index(levelNames, name)))
}

// StageName is the inverse of [ParseStage].
func StageName(stage auditsiftv1.Stage) string { return stageNames[stage] }

// LevelName is the inverse of [ParseLevel].
func LevelName(level auditsiftv1.Level) string { return levelNames[level] }
