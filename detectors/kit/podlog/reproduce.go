package podlog

import (
	"regexp"
	"slices"
	"strings"
)

// lineFilter picks out a message's lines in a raw log.
type lineFilter struct {
	// required are the words that each of the lines contains.
	required []string
	// excluded are words that only the lines of similar messages contain.
	excluded []string
}

// plainWord matches a text that needs no quoting in a shell or in awk, and that no log escapes.
var plainWord = regexp.MustCompile(`^[\w .,:()/@-]+$`)

// searchWords returns those of a message's SearchWords that a command can look for.
func (r Rule) searchWords(m Message) []string {
	last := m.counted.Last
	words := TemplateLiterals(last.Template)
	if r.SearchWords != nil {
		words = r.SearchWords(m)
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !plainWord.MatchString(word) })
	if len(words) == 0 {
		return nil
	}
	// klog writes a long error on the lines below its entry, after "=<". The command looks at
	// one line at a time, so it can use only the words that share a line with the first.
	if strings.Contains(last.Text, "=<\n") {
		for line := range strings.Lines(last.Text) {
			if strings.Contains(line, words[0]) {
				return slices.DeleteFunc(words, func(word string) bool { return !strings.Contains(line, word) })
			}
		}
	}
	return words
}

// filterFor returns the filter for one of a finding's messages. Any counted message outside
// the finding that has all the same words is excluded by a word of its own.
func (s *ruleState) filterFor(m Message, inFinding []Message) lineFilter {
	const maxExcluded = 8
	required := s.rule.searchWords(m)
	ownText := m.counted.First.Text + "\n" + m.counted.Last.Text
	var excluded []string
	for _, counted := range s.Counters {
		other := counted.message()
		if firstAbsent(required, counted.Last.Text) != "" || slices.Contains(inFinding, other) {
			continue
		}
		if word := firstAbsent(s.rule.searchWords(other), ownText); word != "" {
			excluded = append(excluded, word)
		}
	}
	slices.Sort(excluded)
	excluded = slices.Compact(excluded)
	return lineFilter{required: required, excluded: excluded[:min(len(excluded), maxExcluded)]}
}

// firstAbsent returns the first of the words that a message does not contain, or "" if it contains them all.
func firstAbsent(words []string, message string) string {
	for _, word := range words {
		if !strings.Contains(message, word) {
			return word
		}
	}
	return ""
}

// reproduceCommand returns a shell command that prints the lines which pass any one of the
// filters. It is empty if a filter requires no words.
func reproduceCommand(filters []lineFilter) string {
	if slices.ContainsFunc(filters, func(filter lineFilter) bool { return len(filter.required) == 0 }) {
		return ""
	}
	if len(filters) == 1 && len(filters[0].excluded) == 0 {
		return "grep -aF -e '" + strings.Join(filters[0].required, "' | grep -aF -e '") + "'"
	}
	var clauses []string
	for _, filter := range filters {
		var tests []string
		for _, word := range filter.required {
			tests = append(tests, `index($0, "`+word+`")`)
		}
		for _, word := range filter.excluded {
			tests = append(tests, `!index($0, "`+word+`")`)
		}
		clauses = append(clauses, strings.Join(tests, " && "))
	}
	return "awk '" + strings.Join(clauses, " ||\n  ") + "'"
}
