package decode

import (
	"regexp"
	"strings"

	"github.com/auditsift/auditsift/internal/audit/logline"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// parseLevel returns the level for a name, an abbreviation or an initial, in any case.
// The level is unspecified for any other word.
func parseLevel(name string) auditsiftv1.LogLevel {
	switch strings.ToLower(name) {
	case "d", "t", "dbg", "trc", "dbug", "debu", "debug", "trac", "trace":
		return auditsiftv1.LogLevel_LOG_LEVEL_DEBUG
	case "i", "n", "inf", "info", "information", "notice":
		return auditsiftv1.LogLevel_LOG_LEVEL_INFO
	case "w", "wrn", "warn", "warning":
		return auditsiftv1.LogLevel_LOG_LEVEL_WARNING
	case "e", "c", "err", "eror", "erro", "error", "dpanic", "crit", "critical":
		return auditsiftv1.LogLevel_LOG_LEVEL_ERROR
	case "f", "ftl", "fata", "fatal", "pani", "panic", "emerg":
		return auditsiftv1.LogLevel_LOG_LEVEL_FATAL
	}
	// This is how zap writes a verbosity of more than one.
	if strings.HasPrefix(strings.ToLower(name), "level(-") {
		return auditsiftv1.LogLevel_LOG_LEVEL_DEBUG
	}
	return auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED
}

// levelWord matches a level in capitals or in brackets, among the other parts of an unknown header.
var levelWord = regexp.MustCompile(
	`(?:^|[\s\[|:])(TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|CRITICAL|FATAL|TRC|DBG|INF|WRN|ERR|FTL)[\s\]|:]|` +
		`\[(trace|debug|info|warn|warning|error|critical)\]|^(dbug|info|warn): `)

// guessLevel looks for a level near the start of a line for which textHeaders found none, such as a
// line from Java, Python, .NET or Envoy.
func guessLevel(text string) auditsiftv1.LogLevel {
	const maxHeaderBytes = 80
	if strings.HasPrefix(text, logline.TracebackOpening) {
		return auditsiftv1.LogLevel_LOG_LEVEL_ERROR
	}
	if word := levelWord.FindStringSubmatch(text[:min(len(text), maxHeaderBytes)]); word != nil {
		return parseLevel(strings.Join(word[1:], ""))
	}
	return auditsiftv1.LogLevel_LOG_LEVEL_UNSPECIFIED
}
