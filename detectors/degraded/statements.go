package degraded

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/kube"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
)

// statement is what one record says about whether an operator is Degraded.
type statement struct {
	operator string
	degraded bool
	// turnsTrue is set if the record is of the change to True itself.
	turnsTrue bool
	// message is the message of the condition.
	message string
	// text is what a finding quotes as evidence.
	text string
}

// statements returns what an event says about operators being Degraded. Most events say nothing.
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
	// The word lacks its first letter, so that it matches in either case.
	text := podlog.MessageContaining(event, "egraded")
	if text == "" {
		return nil
	}
	if dumped := fromDump(text); dumped != nil {
		return dumped
	}
	return fromText(text, operatorUnderTest(event.Log.GetTest(), text))
}

// unknownOperator names the operator of a failure that was pasted without the name of its test.
const unknownOperator = "unknown"

// operatorUnderTest returns the operator that a test is about. It is empty if the text is
// not the output of a test, or if the test is not about one operator.
func operatorUnderTest(test, text string) string {
	if names := operatorTest.FindStringSubmatch(test); names != nil {
		return cmp.Or(names[1], names[2])
	}
	if test != podlog.UnnamedTest || operatorName.MatchString(text) {
		return ""
	}
	return unknownOperator
}

var (
	// operatorName matches "clusteroperator/dns", "Cluster operator dns" and "clusteroperator=dns".
	operatorName = regexp.MustCompile(`(?i:cluster ?operator)(?:[/=]|: | )"?` + operatorNameGroup)
	// operatorTest matches the name of a test such as "operator conditions dns" or "operator install dns".
	operatorTest = regexp.MustCompile(`(?i:operator) (?:conditions|install|upgrade) ` + operatorNameGroup +
		`|clusteroperator/` + operatorNameGroup)

	// statusPhrase matches the ways to give the condition's status: those of library-go's
	// Events and the installer, that of the openshift-tests monitor, and then plain forms.
	statusPhrase = regexp.MustCompile(`\bDegraded (?:changed from \w+ to|set to|is) (True|False)\b|` +
		`\bcondition/Degraded (?:reason/\S* )?status/(True|False)\b|` +
		`\bDegraded ?[=:] ?"?(True|False|true|false)\b|` +
		`\b(?:[Oo]perator|is|became|went) [Dd]egraded\b`)
	// statusFields matches the status in the fields of a structured log.
	statusFields = regexp.MustCompile(`\bstatus="?(True|False)\b.*\btype="?Degraded\b|\btype="?Degraded\b.*\bstatus="?(True|False)\b`)
	// rewording matches a change of message, which says nothing of the status, whatever words it quotes.
	rewording = regexp.MustCompile(`\b\w+ message changed from "(?:[^"\\]|\\.)*" to "(?:[^"\\]|\\.)*"`)
	// notDone matches the lead-in to a change of status that failed or was decided against.
	notDone = regexp.MustCompile(`(?i)\b(?:failed to|unable to|could not|cannot|not|before|without|would|will|error) ` +
		`(?:set|updat|report|mark|go|sync|writ)|\bif\b`)
	// otherCondition matches the start of a statement about another condition.
	otherCondition = regexp.MustCompile(`\b(?:Available|Progressing|Upgradeable)` +
		`(?: (?:changed from|set to|is|message changed) |=)|\bcondition/[A-Z]`)
)

// fromText splits a text wherever it names another operator, and reads a statement from each
// section. The section before the first name is about the operator current, which can be empty.
func fromText(text, current string) (found []statement) {
	start := 0
	readSection := func(end int) {
		section := text[start:end]
		stated, ok := fromSection(text[:start], rewording.ReplaceAllString(section, ""))
		if ok && current != "" {
			stated.operator = current
			stated.text = strings.TrimSpace(section)
			found = append(found, stated)
		}
	}
	for _, match := range operatorName.FindAllStringSubmatchIndex(text, -1) {
		name := text[match[2]:match[3]]
		if name == current || isFillerWord(name) {
			continue
		}
		readSection(match[0])
		current = name
		start = match[0]
	}
	readSection(len(text))
	return found
}

// isFillerWord reports whether the word after "cluster operator" is prose and no name, as in "cluster operator is degraded".
func isFillerWord(word string) bool {
	return slices.Contains([]string{"is", "degraded", "status", "conditions", "has", "went", "became", "to"}, word)
}

// fromSection reads the statement in one section of a text. The text before the section
// matters too, because words such as "failed to set" in the same clause take the statement back.
func fromSection(before, section string) (statement, bool) {
	if fields := statusFields.FindStringSubmatch(section); fields != nil {
		return statement{degraded: cmp.Or(fields[1:]...) == "True", message: section}, true
	}
	phrase := statusPhrase.FindStringSubmatch(section)
	if phrase == nil {
		return statement{}, false
	}
	lead, message, _ := strings.Cut(section, phrase[0])
	lead = before + lead
	clause := lead[strings.LastIndexAny(lead, "\n,;:)")+1:]
	if notDone.MatchString(clause) {
		return statement{}, false
	}
	// library-go quotes the message, and goes on to other conditions after it.
	if quoted, err := strconv.QuotedPrefix(strings.TrimPrefix(message, " (")); err == nil {
		message, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
	} else if next := otherCondition.FindStringIndex(message); next != nil {
		message = message[:next[0]]
	}
	isDegraded := !strings.EqualFold(cmp.Or(phrase[1:]...), "False")
	return statement{degraded: isDegraded, turnsTrue: isDegraded && strings.Contains(phrase[0], " changed from "), message: message}, true
}

// operatorNameGroup is a regular expression's group that captures an operator's name.
const operatorNameGroup = `([a-z0-9][a-z0-9-]*)`
