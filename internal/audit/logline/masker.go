package logline

import (
	"regexp"
	"strings"
)

// maskVariableParts returns the first line of a text, with a Mask for each part that varies.
func maskVariableParts(text string) string {
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n")
	m := masker{rest: unescapeQuotes(text[:min(len(text), maxMaskedBytes)])}
	for m.rest != "" && len(m.out) <= maxTemplateBytes {
		m.step()
	}
	return strings.TrimSpace(strings.ToValidUTF8(string(m.out), ""))
}

// unescapeQuotes removes the backslashes before quotes, so that a text reads the same however many times it was quoted.
func unescapeQuotes(text string) string {
	for strings.Contains(text, `\"`) {
		text = strings.ReplaceAll(text, `\"`, `"`)
	}
	return text
}

// masker moves text from rest to out, a word or a punctuation mark at a time, and masks what varies.
type masker struct {
	rest string
	out  []byte
	// expectsName is set after a word such as "namespace", which a name tends to follow.
	expectsName bool
}

// step keeps or masks the next token. It always consumes at least one byte.
func (m *masker) step() {
	switch first := m.rest[0]; {
	case first == '"' || first == '\'' && !m.followsWord():
		m.takeQuoted(first)
	case first == '{':
		m.takeBraces()
	case !m.followsWord() && lengthOfBase64(m.rest) > 0:
		m.mask(lengthOfBase64(m.rest))
	case first == '[' && ipv6AndPort.MatchString(m.rest):
		m.mask(len(ipv6AndPort.FindString(m.rest)))
	case first == '*' && len(m.rest) > 1 && isWordByte(m.rest[1]) && m.rest[1] >= 'a':
		// A Go type, such as *v1.Pod, says what the message is about.
		m.keep(1 + lengthOfWord(m.rest[1:]))
	case isWordByte(first):
		m.takeWord()
	default:
		m.expectsName = m.expectsName && first == ' '
		m.keep(1)
	}
}

// followsWord reports whether the output so far ends in the middle of a word.
func (m *masker) followsWord() bool { return len(m.out) > 0 && isWordByte(m.out[len(m.out)-1]) }

// takeQuoted masks a quoted name. A quoted sentence is another message, so its words are taken one by one.
func (m *masker) takeQuoted(quote byte) {
	inside, _, isClosed := strings.Cut(m.rest[1:], string(quote))
	m.expectsName = false
	if !isClosed || strings.Contains(inside, " ") {
		m.keep(1)
		return
	}
	m.mask(len(inside) + 2)
}

// errorBody matches an error that a web API has returned in JSON. Its group is the error's message.
var errorBody = regexp.MustCompile(`^\{.{0,100}?"(?i:message|msg|error|detail)": ?"([^"]{1,200})"`)

// takeBraces masks a dumped value. A short JSON error keeps its message, which is all that tells it from other errors.
func (m *masker) takeBraces() {
	const longestError = 400
	length := lengthOfBraces(m.rest)
	body := errorBody.FindStringSubmatch(m.rest[:min(length, longestError)])
	if body == nil || length > longestError {
		m.mask(length)
		return
	}
	m.out = append(m.out, "{"+maskVariableParts(body[1])+"}"...)
	m.rest = m.rest[length:]
}

// takeWord masks a word that is a field's value, follows one of kindWords or looks variable. It keeps any other word.
func (m *masker) takeWord() {
	length := max(1, lengthOfWord(m.rest))
	word := m.rest[:length]
	isValue := len(m.out) > 0 && m.out[len(m.out)-1] == '='
	isKey := strings.HasPrefix(m.rest[length:], "=")
	isName := m.expectsName && !isKey && word == strings.ToLower(word) && !ordinaryWords[word]
	m.expectsName = kindWords[strings.ToLower(word)] && !isName
	if isValue || isName || varies(word) {
		m.mask(length)
	} else {
		m.keep(length)
	}
}

// keep copies the next length bytes to the output.
func (m *masker) keep(length int) {
	m.out = append(m.out, m.rest[:length]...)
	m.rest = m.rest[length:]
}

// mask replaces the next length bytes with a Mask. A whole list gets one Mask, since the length of a list varies too.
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

// lengthOfWord returns the length of the word at the start of text. A word includes the punctuation that joins the
// parts of a name, an address, a time or a URL, but no punctuation at its end.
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

// lengthOfBraces returns the length of text up to the brace that closes its first one, or the whole length if none does.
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

// lengthOfBase64 returns the length of the base64 at the start of text, such as a cloud's request id, or 0.
// Such an id is masked whole, because its punctuation would split it into words at random.
func lengthOfBase64(text string) int {
	const shortest, fewestCapitals = 32, 6
	var length, capitals, digits int
	for length < len(text) && (isWordByte(text[length]) || text[length] == '+' || text[length] == '-') {
		if b := text[length]; 'A' <= b && b <= 'Z' {
			capitals++
		} else if '0' <= b && b <= '9' {
			digits++
		}
		length++
	}
	if length < shortest || capitals < fewestCapitals || digits == 0 {
		return 0
	}
	return len(text) - len(strings.TrimLeft(text[length:], "="))
}

var (
	apiVersion  = regexp.MustCompile(`^v\d(?:(?:alpha|beta)\d)?(?:\.[A-Z][A-Za-z]+)?$`)
	ipv6AndPort = regexp.MustCompile(`^\[[0-9a-fA-F]*:[\w:.%]+\]:\d+`)
	negatedWord = regexp.MustCompile(`^non-[a-z]+$`)
)

// varies reports whether a word looks like a name, a number, a date, an address or an id.
func varies(word string) bool {
	switch {
	case calendarWords[word]:
		return true
	case !strings.ContainsAny(word, "0123456789-/@:") && strings.Count(word, ".") < 2:
		return false
	}
	lower := strings.ToLower(word)
	return !technicalTerms[lower] && !negatedWord.MatchString(lower) && !apiVersion.MatchString(word)
}

// technicalTerms look like names or numbers, but are the same in every repeat of a message.
var technicalTerms = setOf("x509 http2 i/o net/http ipv4 ipv6 k8s s3 ec2 utf8 utf-8 base64 sha256 oauth2 " +
	"client-side server-side read-only up-to-date")

var calendarWords = setOf("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec Mon Tue Wed Thu Fri Sat Sun")

// kindWords tend to be followed by a name.
var kindWords = setOf("namespace pod node container service secret configmap deployment daemonset statefulset job ingress " +
	"volume user tenant cluster host name named")

// ordinaryWords are not taken for a name even after one of kindWords.
var ordinaryWords = setOf("a an the is are was were has have had does did not no in on of for from to with without by at as and or but " +
	"because due that which will would can cannot could should must may already still yet " +
	"failed failure error exists found missing ready status spec name namespace labels annotations list cache " +
	"update creation deletion account config network version operator")

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
