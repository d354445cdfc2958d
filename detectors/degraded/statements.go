package degraded

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/spoken"
)

// statement is a record's word on whether an operator is Degraded.
type statement struct {
	operator string
	degraded bool
	// reworded is set if only the message changed, which happens whatever the status.
	reworded bool
	// message is the condition's own.
	message string
	// text is the evidence.
	text string
}

func statements(event *detectors.Event) []statement {
	if body := operatorBody(event.Request); len(body) > 0 {
		return fromObject(event.Request.Name, body)
	}
	text := spoken.Text(event, "egraded")
	if text == "" {
		return nil
	}
	if dumped := fromDump(text); dumped != nil {
		return dumped
	}
	return fromText(text, event.Log.GetTest())
}

const namePattern = `([a-z0-9][a-z0-9-]*)`

var (
	// "clusteroperator/dns", "Cluster operator dns", "clusteroperator=dns".
	operatorName = regexp.MustCompile(`(?i:cluster ?operator)(?:[/=]|: | )"?` + namePattern)
	// "operator conditions dns", "operator install dns".
	operatorTest = regexp.MustCompile(`(?i:operator) (?:conditions|install|upgrade) ` + namePattern + `|clusteroperator/` + namePattern)

	// The ways to give the condition's status: library-go's Events, the installer,
	// the openshift-tests monitor, then plain forms.
	statusPhrase = regexp.MustCompile(`\bDegraded (?:changed from \w+ to|set to|is) (True|False)\b|` +
		`\bcondition/Degraded (?:reason/\S* )?status/(True|False)\b|` +
		`\bDegraded ?[=:] ?"?(True|False|true|false)\b|` +
		`\b(?:[Oo]perator|is|became|went) [Dd]egraded\b`)
	// A structured log's fields.
	statusFields = regexp.MustCompile(`\bstatus="?(True|False)\b.*\btype="?Degraded\b|\btype="?Degraded\b.*\bstatus="?(True|False)\b`)
	rewording    = regexp.MustCompile(`\bDegraded message changed from ("(?:[^"\\]|\\.)*") to ("(?:[^"\\]|\\.)*")`)
	// A change of status that failed or was decided against.
	notDone = regexp.MustCompile(`(?i)\b(?:failed to|unable to|could not|cannot|not|before|without|would|will|error) (?:set|updat|report|mark|go|sync|writ)|\bif\b`)
	// Where the word on another condition starts.
	otherCondition = regexp.MustCompile(`\b(?:Available|Progressing|Upgradeable)(?: (?:changed from|set to|is|message changed) |=)|\bcondition/[A-Z]`)
)

// fromText reads each stretch of text from one operator's name to the next. A
// test's output can leave the name to the test.
func fromText(text, test string) (found []statement) {
	operator := ""
	if names := operatorTest.FindStringSubmatch(test); names != nil {
		operator = cmp.Or(names[1], names[2])
	}
	start := 0
	for _, name := range append(operatorName.FindAllStringSubmatchIndex(text, -1), []int{len(text)}) {
		isEnd := len(name) == 1
		if !isEnd && (text[name[2]:name[3]] == operator || isFillerWord(text[name[2]:name[3]])) {
			continue
		}
		if said, ok := fromStretch(text[:name[0]], start); ok && operator != "" {
			said.operator, said.text = operator, strings.TrimSpace(text[start:name[0]])
			found = append(found, said)
		}
		if !isEnd {
			operator, start = text[name[2]:name[3]], name[0]
		}
	}
	return found
}

// isFillerWord spots prose such as "cluster operator is degraded", which names nobody.
func isFillerWord(word string) bool {
	return slices.Contains([]string{"is", "degraded", "status", "conditions", "has", "went", "became", "to"}, word)
}

// fromStretch reads text from start on. What is before that in the same clause
// can still take the statement back.
func fromStretch(text string, start int) (statement, bool) {
	if fields := statusFields.FindStringSubmatch(text[start:]); fields != nil {
		return statement{degraded: cmp.Or(fields[1:]...) == "True", message: text[start:]}, true
	}
	phrase := statusPhrase.FindStringSubmatch(text[start:])
	if phrase == nil {
		return fromRewording(text[start:])
	}
	lead, message, _ := strings.Cut(text[start:], phrase[0])
	if lead = text[:start] + lead; notDone.MatchString(lead[strings.LastIndexAny(lead, "\n,;:)")+1:]) {
		return statement{}, false
	}
	// library-go quotes the message, and goes on to other conditions after it.
	if quoted, err := strconv.QuotedPrefix(strings.TrimPrefix(message, " (")); err == nil {
		message, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
	} else if next := otherCondition.FindStringIndex(message); next != nil {
		message = message[:next[0]]
	}
	return statement{degraded: !strings.EqualFold(cmp.Or(phrase[1:]...), "False"), message: message}, true
}

// fromRewording takes a new message only if the old cause is gone from it.
func fromRewording(text string) (statement, bool) {
	change := rewording.FindStringSubmatch(text)
	if change == nil {
		return statement{}, false
	}
	old, oldErr := strconv.Unquote(change[1])
	message, err := strconv.Unquote(change[2])
	_, isTransient := transientCause(message)
	// This is library-go's message for an operator that is not Degraded.
	hadCause := oldErr == nil && old != "All is well"
	return statement{degraded: true, reworded: true, message: message}, err == nil && isTransient && hadCause && !slices.Contains(strings.Split(message, "\n"), strings.Split(old, "\n")[0])
}
