// Package logline knows what Kubernetes components write: which parts of a
// message vary, and the signatures of the messages that detectors look for.
package logline

import (
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/text"
)

const (
	// Mask stands in a template for whatever varies.
	Mask = "*"
	// errorLabel stands between an entry's text and its error.
	errorLabel = " error="

	maxTemplateBytes = 400
	// maxMaskedBytes bounds the work for a message that dumps a whole object.
	maxMaskedBytes = 4 << 10
)

// Template returns what an entry has in common with its repeats in any cluster.
// cause is a structured entry's error field, or empty. Fingerprints are made from
// the result, so what it gives for a message must never change.
func Template(phrase, cause string) string {
	template := masked(phrase)
	if cause != "" {
		template += errorLabel + masked(cause)
	}
	return text.Clip(template, maxTemplateBytes)
}

// Cause returns the part of a template that comes from the error field, or else all of it.
func Cause(template string) string {
	if _, cause, found := strings.Cut(template, errorLabel); found {
		return cause
	}
	return template
}

func masked(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	m := masker{rest: unescaped(text[:min(len(text), maxMaskedBytes)])}
	for m.rest != "" && len(m.out) <= maxTemplateBytes {
		m.step()
	}
	return strings.TrimSpace(strings.ToValidUTF8(string(m.out), ""))
}

// unescaped makes a quote read the same however many times it was quoted.
func unescaped(text string) string {
	for strings.Contains(text, `\"`) {
		text = strings.ReplaceAll(text, `\"`, `"`)
	}
	return text
}

// masker moves text from rest to out, a word or a mark at a time.
type masker struct {
	rest string
	out  []byte
	// namesNext is set after a word such as "namespace", which a name tends to follow.
	namesNext bool
}

func (m *masker) step() {
	switch first := m.rest[0]; {
	case first == '"' || first == '\'' && !m.followsWord():
		m.quoted(first)
	case first == '{':
		m.braces()
	case !m.followsWord() && lengthOfEncoded(m.rest) > 0:
		m.mask(lengthOfEncoded(m.rest))
	case first == '[' && ipv6AndPort.MatchString(m.rest):
		m.mask(len(ipv6AndPort.FindString(m.rest)))
	case first == '*' && len(m.rest) > 1 && isWordByte(m.rest[1]) && m.rest[1] >= 'a':
		// A Go type, such as *v1.Pod, says what the message is about.
		m.keep(1 + lengthOfWord(m.rest[1:]))
	case isWordByte(first):
		m.word()
	default:
		m.namesNext = m.namesNext && first == ' '
		m.keep(1)
	}
}

func (m *masker) followsWord() bool { return len(m.out) > 0 && isWordByte(m.out[len(m.out)-1]) }

// quoted masks a quoted name. A quoted sentence is another message, whose words are taken one by one.
func (m *masker) quoted(quote byte) {
	inside, _, isClosed := strings.Cut(m.rest[1:], string(quote))
	m.namesNext = false
	if !isClosed || strings.Contains(inside, " ") {
		m.keep(1)
		return
	}
	m.mask(len(inside) + 2)
}

// errorBody is how a web API words an error in JSON.
var errorBody = regexp.MustCompile(`^\{.{0,100}?"(?i:message|msg|error|detail)": ?"([^"]{1,200})"`)

// braces masks a dumped value. A short JSON error keeps its message, which is all that tells it from another.
func (m *masker) braces() {
	const longestError = 400
	length := lengthOfBraces(m.rest)
	body := errorBody.FindStringSubmatch(m.rest[:min(length, longestError)])
	if body == nil || length > longestError {
		m.mask(length)
		return
	}
	m.out = append(m.out, "{"+masked(body[1])+"}"...)
	m.rest = m.rest[length:]
}

// lengthOfEncoded is that of a text in base64, such as a cloud's request id, or 0. Its marks would otherwise split it at random.
func lengthOfEncoded(text string) int {
	const shortest, fewestCapitals = 32, 6
	length, capitals, digits := 0, 0, 0
	for ; length < len(text) && (isWordByte(text[length]) || text[length] == '+' || text[length] == '-'); length++ {
		if b := text[length]; 'A' <= b && b <= 'Z' {
			capitals++
		} else if '0' <= b && b <= '9' {
			digits++
		}
	}
	if length < shortest || capitals < fewestCapitals || digits == 0 {
		return 0
	}
	return len(text) - len(strings.TrimLeft(text[length:], "="))
}

// WithoutName masks each mention of the object that an entry is about, which can be named like any word.
func WithoutName(text, object string) string {
	name := object[strings.LastIndex(object, "/")+1:]
	if name == "" || !strings.Contains(text, name) {
		return text
	}
	words := strings.Split(text, " ")
	for i, word := range words {
		if strings.TrimRight(word, ":,.;") == name {
			words[i] = Mask + word[len(name):]
		}
	}
	return strings.Join(words, " ")
}

func (m *masker) word() {
	length := max(1, lengthOfWord(m.rest))
	word := m.rest[:length]
	isValue := len(m.out) > 0 && m.out[len(m.out)-1] == '='
	isKey := strings.HasPrefix(m.rest[length:], "=")
	isName := m.namesNext && !isKey && word == strings.ToLower(word) && !followsKind[word]
	m.namesNext = kindWords[strings.ToLower(word)] && !isName
	if isValue || isName || varies(word) {
		m.mask(length)
	} else {
		m.keep(length)
	}
}

func (m *masker) keep(length int) {
	m.out = append(m.out, m.rest[:length]...)
	m.rest = m.rest[length:]
}

// mask writes one Mask for a whole list of things, since the length of a list varies too.
func (m *masker) mask(length int) {
	m.rest = m.rest[length:]
	end := len(m.out)
	for end > 0 && strings.IndexByte(" ,", m.out[end-1]) >= 0 {
		end--
	}
	if end > 0 && m.out[end-1] == Mask[0] {
		m.out = m.out[:end]
		return
	}
	m.out = append(m.out, Mask...)
}

func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b >= 0x80 || b == '_' || b == '/'
}

// lengthOfWord takes in what joins the parts of a name, an address, a time or a URL, but no mark at the end.
func lengthOfWord(text string) (length int) {
	joiners := "-.:@+%~"
	for at := range len(text) {
		switch b := text[at]; {
		case isWordByte(b):
			length = at + 1
			if b == '/' {
				joiners = "-.:@+%~?&="
			}
		case strings.IndexByte(joiners, b) < 0:
			return length
		}
	}
	return length
}

func lengthOfBraces(text string) int {
	depth := 0
	for at := range len(text) {
		switch text[at] {
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			return at + 1
		}
	}
	return len(text)
}

var (
	apiVersion  = regexp.MustCompile(`^v\d(?:(?:alpha|beta)\d)?(?:\.[A-Z][A-Za-z]+)?$`)
	ipv6AndPort = regexp.MustCompile(`^\[[0-9a-fA-F]*:[\w:.%]+\]:\d+`)
	negatedWord = regexp.MustCompile(`^non-[a-z]+$`)
)

// varies reports whether a word looks like a name, a number, an address or an id.
func varies(word string) bool {
	switch {
	case calendarWords[word]:
		return true
	case !strings.ContainsAny(word, "0123456789-/@:") && strings.Count(word, ".") < 2:
		return false
	}
	lower := strings.ToLower(word)
	return !termsOfArt[lower] && !negatedWord.MatchString(lower) && !apiVersion.MatchString(word)
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	termsOfArt = setOf("x509 http2 i/o net/http ipv4 ipv6 k8s s3 ec2 utf8 utf-8 base64 sha256 oauth2 " +
		"client-side server-side read-only up-to-date")
	calendarWords = setOf("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun")
	kindWords     = setOf("namespace pod node container service secret configmap deployment daemonset statefulset job ingress " +
		"volume user tenant cluster host name named")
	// followsKind are ordinary words, which are no name even after one of kindWords.
	followsKind = setOf("a an the is are was were has have had does did not no in on of for from to with without by at as and or but " +
		"because due that which will would can cannot could should must may already still yet " +
		"failed failure error exists found missing ready status spec name namespace labels annotations list cache " +
		"update creation deletion account config network version operator")
)

var plainRun = regexp.MustCompile(`[A-Za-z][A-Za-z0-9 _.,:()/-]*[A-Za-z0-9]`)

// Literals returns the longest stretches of a template that every line with that
// template holds as they are, in whatever format it is written.
func Literals(template string) []string {
	const most, shortest = 4, 4
	runs := plainRun.FindAllString(strings.Replace(template, errorLabel, Mask, 1), -1)
	runs = slices.DeleteFunc(runs, func(run string) bool { return len(run) < shortest })
	slices.SortStableFunc(runs, func(a, b string) int { return len(b) - len(a) })
	runs = slices.Compact(runs)
	return runs[:min(len(runs), most)]
}
