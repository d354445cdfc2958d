package degraded

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/spoken"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/internal/audit/logline"
)

// statement is a record's word on whether an operator is Degraded.
type statement struct {
	operator string
	degraded bool
	// opens is set if the record gives the change to True itself.
	opens bool
	// message is the condition's own.
	message string
	// text is the evidence.
	text string
}

func statements(event *detectors.Event) []statement {
	if body := kube.ClusterOperatorBody(event.Request); len(body) > 0 {
		return fromConditions(event.Request.Name, kube.ClusterOperatorConditions(body))
	}
	switch object := event.Log.GetObject(); object.GetKind() {
	case "ClusterOperator":
		return fromManifest(object)
	case "", "Event":
	default:
		return nil
	}
	text := spoken.Text(event, "egraded")
	if text == "" {
		return nil
	}
	if dumped := fromDump(text); dumped != nil {
		return dumped
	}
	return fromText(text, operatorUnderTest(event.Log.GetTest(), text))
}

// unknownOperator stands for that of a failure which was pasted without its test's name.
const unknownOperator = "unknown"

// operatorUnderTest is empty if the text is no test's output, or the test is not about one operator.
func operatorUnderTest(test, text string) string {
	if names := operatorTest.FindStringSubmatch(test); names != nil {
		return cmp.Or(names[1], names[2])
	}
	if test != logline.PastedFailure || operatorName.MatchString(text) {
		return ""
	}
	return unknownOperator
}

var (
	// "clusteroperator/dns", "Cluster operator dns", "clusteroperator=dns".
	operatorName = regexp.MustCompile(`(?i:cluster ?operator)(?:[/=]|: | )"?` + operatorNameGroup)
	// "operator conditions dns", "operator install dns".
	operatorTest = regexp.MustCompile(`(?i:operator) (?:conditions|install|upgrade) ` + operatorNameGroup + `|clusteroperator/` + operatorNameGroup)

	// The ways to give the condition's status: library-go's Events, the installer,
	// the openshift-tests monitor, then plain forms.
	statusPhrase = regexp.MustCompile(`\bDegraded (?:changed from \w+ to|set to|is) (True|False)\b|` +
		`\bcondition/Degraded (?:reason/\S* )?status/(True|False)\b|` +
		`\bDegraded ?[=:] ?"?(True|False|true|false)\b|` +
		`\b(?:[Oo]perator|is|became|went) [Dd]egraded\b`)
	// A structured log's fields.
	statusFields = regexp.MustCompile(`\bstatus="?(True|False)\b.*\btype="?Degraded\b|\btype="?Degraded\b.*\bstatus="?(True|False)\b`)
	// A new message says nothing of the status, whatever words it quotes.
	rewording = regexp.MustCompile(`\b\w+ message changed from "(?:[^"\\]|\\.)*" to "(?:[^"\\]|\\.)*"`)
	// A change of status that failed or was decided against.
	notDone = regexp.MustCompile(`(?i)\b(?:failed to|unable to|could not|cannot|not|before|without|would|will|error) (?:set|updat|report|mark|go|sync|writ)|\bif\b`)
	// Where the word on another condition starts.
	otherCondition = regexp.MustCompile(`\b(?:Available|Progressing|Upgradeable)(?: (?:changed from|set to|is|message changed) |=)|\bcondition/[A-Z]`)
)

// fromText reads each stretch of text from one operator's name to the next. The
// text before the first name is about current, which can be empty.
func fromText(text, current string) (found []statement) {
	start := 0
	for _, name := range append(operatorName.FindAllStringSubmatchIndex(text, -1), []int{len(text)}) {
		isEnd := len(name) == 1
		if !isEnd && (text[name[2]:name[3]] == current || isFillerWord(text[name[2]:name[3]])) {
			continue
		}
		if said, ok := fromStretch(text[:start]+rewording.ReplaceAllString(text[start:name[0]], ""), start); ok && current != "" {
			said.operator, said.text = current, strings.TrimSpace(text[start:name[0]])
			found = append(found, said)
		}
		if !isEnd {
			current, start = text[name[2]:name[3]], name[0]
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
		return statement{}, false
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
	isDegraded := !strings.EqualFold(cmp.Or(phrase[1:]...), "False")
	return statement{degraded: isDegraded, opens: isDegraded && strings.Contains(phrase[0], " changed from "), message: message}, true
}

// operatorNameGroup is a regular expression's group that captures an operator's name.
const operatorNameGroup = `([a-z0-9][a-z0-9-]*)`
