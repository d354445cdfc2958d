package decode

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// pairs are the fields of a structured entry, with their values unquoted.
type pairs []pair

type pair struct{ key, value string }

// get returns the value of the first of the keys that has one.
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

// pairOpening is a key, which klogr quotes, and its equals sign.
var pairOpening = regexp.MustCompile(`^ *(?:"([^"]+)"|([\w./-]+(?: [a-z]+)?))=`)

// parsePairs reads key=value for as long as the text goes on that way.
func parsePairs(text string) (found pairs) {
	const mostPairs = 64
	for len(found) < mostPairs {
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

// cutQuoted reads the Go string literal that a text starts with.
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

// describe notes what a structured entry says besides its text.
func (l *parsedLine) describe(text string, fields pairs) {
	l.text = text
	l.cause = fields.get("err", "error")
	l.subject = cmp.Or(fields.get("request", "key", "object", "pod"), fields.get("name", "Request.Name"))
	if namespace := fields.get("namespace", "Request.Namespace"); namespace != "" && l.subject != "" && !strings.Contains(l.subject, "/") {
		l.subject = namespace + "/" + l.subject
	}
	if strings.ContainsAny(l.subject, " {") {
		l.subject = ""
	}
	l.subject = strings.TrimPrefix(l.subject, "/")
}
