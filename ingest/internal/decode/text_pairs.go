package decode

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// pairs are the key=value fields of a structured entry, with their values unquoted.
type pairs []pair

type pair struct{ key, value string }

// get returns the value of the first of the keys that has a value, or "".
func (p pairs) get(keys ...string) string {
	for _, key := range keys {
		for _, each := range p {
			if each.key == key && each.value != "" {
				return each.value
			}
		}
	}
	return ""
}

// pairOpening matches a key, which klogr quotes, and its equals sign.
var pairOpening = regexp.MustCompile(`^ *(?:"([^"]+)"|([\w./-]+(?: [a-z]+)?))=`)

// parsePairs parses the key=value fields at the start of a text, and stops at anything else.
func parsePairs(text string) (found pairs) {
	const maxPairs = 64
	for len(found) < maxPairs {
		opening := pairOpening.FindStringSubmatch(text)
		if opening == nil {
			break
		}
		var value string
		value, text = cutValue(text[len(opening[0]):])
		found = append(found, pair{opening[1] + opening[2], value})
	}
	return found
}

// cutValue takes one value off a text. A value is a quoted string, or ends at the first space outside brackets.
func cutValue(text string) (value, rest string) {
	if value, rest, isQuoted := cutQuoted(text); isQuoted {
		return value, rest
	}
	depth := 0
	for at := range len(text) {
		switch text[at] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ' ':
			if depth <= 0 {
				return text[:at], text[at:]
			}
		}
	}
	return text, ""
}

// cutQuoted takes a Go string literal off a text, and unquotes it.
func cutQuoted(text string) (value, rest string, isQuoted bool) {
	if !strings.HasPrefix(text, `"`) {
		return "", text, false
	}
	literal, err := strconv.QuotedPrefix(text)
	if err != nil {
		return "", text, false
	}
	value, _ = strconv.Unquote(literal) // QuotedPrefix has checked it.
	return value, text[len(literal):], true
}

// setStructured sets the text of a structured entry, and takes the cause and the subject from the entry's fields.
func (l *parsedLine) setStructured(text string, fields pairs) {
	l.text = text
	l.cause = fields.get("err", "error")
	l.subject = cmp.Or(fields.get("request", "key", "object", "pod"), fields.get("name", "Request.Name"))
	namespace := fields.get("namespace", "Request.Namespace")
	if namespace != "" && l.subject != "" && !strings.Contains(l.subject, "/") {
		l.subject = namespace + "/" + l.subject
	}
	if strings.ContainsAny(l.subject, " {") {
		l.subject = ""
	}
	l.subject = strings.TrimPrefix(l.subject, "/")
}
