package decode

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const redacted = "[redacted]"

var (
	tokenParameter = regexp.MustCompile(`(?i)((?:[?&]|\\u0026)(?:[a-z_]*token|password|client_secret|(?:x-amz-|x-goog-)?signature)=)[^&\s"\\]*`)
	urlPassword    = regexp.MustCompile(`://[^/@\s"\\:]*:[^/@\s"\\]*@`)
	// A client that logs at -v=8 prints every body, and at -v=9 its headers.
	loggedBody = regexp.MustCompile(`(?s)((?:Request|Response) Body).+`)
	// Whatever else this is, it is how a Secret's value looks in a piece of a split line.
	longBase64 = regexp.MustCompile(`[A-Za-z0-9+/=]{200,}`)
	// These are the API server's own words, by which detectors tell whose fault a 5xx is.
	harmlessCause = regexp.MustCompile(`^Internal error occurred: failed calling webhook "[a-z0-9.-]+"|Too large resource version|too large|larger than max|^etcdserver`)
	loggedToken   = regexp.MustCompile(`([Bb]earer) [\w.~+/=-]{16,}`)
)

// holdsCredentials knows the resources whose bodies do. A Route can hold a TLS key.
func holdsCredentials(r *auditsiftv1.Request) bool {
	switch r.Resource {
	case "secrets", "tokenreviews", "tokenrequests", "routes", "oauthaccesstokens", "oauthauthorizetokens", "useroauthaccesstokens", "oauthclients":
		return true
	}
	return r.Subresource == "token"
}

// redact removes credentials from the fields outside the bodies.
func redact(r *auditsiftv1.Request) {
	r.Uri, r.Message = redactURLs(r.Uri), redactURLs(r.Message)
	if !holdsCredentials(r) {
		return
	}
	// Before OpenShift 4.6 an OAuth token's name was the token, not its hash.
	if name := r.Name; strings.HasSuffix(r.Resource, "tokens") && name != "" && !strings.HasPrefix(name, "sha256~") {
		// Tokens must stay distinct, or many looked up once each would be one loop.
		sum := sha256.Sum256([]byte(name))
		r.Name, r.StatusName, r.Message = redacted+hex.EncodeToString(sum[:6]), "", ""
		r.Uri = strings.ReplaceAll(r.Uri, name, r.Name)
	}
	switch r.Code {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusTooManyRequests:
	default:
		// A validation or patch error quotes the value that it refused.
		if r.Message != "" {
			r.Message = strings.Join(append(harmlessCause.FindAllString(r.Message, 2), redacted), " ")
		}
	}
}

func redactLog(message string) string {
	if strings.Contains(message, " Body") {
		message = loggedBody.ReplaceAllString(message, "$1 "+redacted)
	}
	if strings.Contains(message, "earer ") {
		message = loggedToken.ReplaceAllString(message, "$1 "+redacted)
	}
	for word := range strings.FieldsSeq(message) {
		if len(word) >= 200 {
			return redactURLs(longBase64.ReplaceAllString(message, redacted))
		}
	}
	return redactURLs(message)
}

// redactURLs leaves JSON valid, so it serves for bodies too.
func redactURLs(text string) string {
	if text == "" {
		return ""
	}
	if strings.IndexByte(text, '@') >= 0 {
		text = urlPassword.ReplaceAllString(text, "://")
	}
	// Every request has a URI, so the pattern runs only where it might match.
	if mayHaveTokenParameter(text) {
		text = tokenParameter.ReplaceAllString(text, "${1}"+redacted)
	}
	return text
}

// mayHaveTokenParameter looks before each = for the end of a name that
// tokenParameter knows, in any case.
func mayHaveTokenParameter(text string) bool {
	for {
		sign := strings.IndexByte(text, '=')
		if sign < 0 {
			return false
		}
		for _, end := range [...]string{"token", "password", "secret", "signature"} {
			if sign >= len(end) && text[sign-len(end)]|' ' == end[0] && strings.EqualFold(text[sign-len(end):sign], end) {
				return true
			}
		}
		text = text[sign+1:]
	}
}

// keepsAnnotation allows only known ones on a credential: a mutating webhook's
// patch, for one, has the values that it set.
func keepsAnnotation(r *auditsiftv1.Request, key string) bool {
	return !holdsCredentials(r) || slices.ContainsFunc(
		[]string{"authorization.k8s.io/", "authentication.k8s.io/", "apiserver.latency.k8s.io/", "audit.k8s.io/", "k8s.io/", "failed-open.", auditsiftv1.QueryAnnotation},
		func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// keepsBodies is false without a resource too, as the body could be anything.
func (o *Options) keepsBodies(r *auditsiftv1.Request) bool {
	return r.Resource != "" && !holdsCredentials(r) &&
		!slices.Contains(o.DropBodies, r.Resource) && !slices.Contains(o.DropBodies, "*")
}

// embedsSecret spots a Secret's manifest inside another object, as Templates and
// ManifestWorks can hold.
func embedsSecret(object []byte) bool {
	has := func(text string) bool { return bytes.Contains(object, []byte(text)) }
	return (has(`"Secret"`) || has(`\"Secret\"`) || has("kind: Secret")) && (has(`"data`) || has("data:") || has("stringData"))
}

// body returns a body that can be kept, which may point into the record.
func body(object []byte) []byte {
	if len(object) > maxBodyBytes || embedsSecret(object) || string(object) == "null" {
		return nil
	}
	text := asText(object)
	if safe := redactURLs(text); safe != text {
		return []byte(safe)
	}
	return object
}

func parseMap(object []byte) (parsed map[string]string) {
	parse(object, &parsed)
	return parsed
}

// withoutCredentials returns a record's JSON. If request had to be redacted, the
// JSON is rebuilt from its harmless fields: a collector may have added a copy of
// the whole line under any key.
func withoutCredentials(object []byte, record *auditRecord, request *auditsiftv1.Request) []byte {
	var annotations map[string]string
	if holdsCredentials(request) {
		annotations = parseMap(record.Annotations)
	}
	logged := len(annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !keepsAnnotation(request, key) })
	hasBody := len(record.RequestObject)+len(record.ResponseObject) > 0
	isRedacted := len(annotations) < logged || strings.HasSuffix(request.Message, redacted) || strings.HasPrefix(request.Name, redacted) ||
		redactURLs(record.RequestURI) != record.RequestURI || redactURLs(record.ResponseStatus.Message) != record.ResponseStatus.Message
	if !isRedacted && (!hasBody || !holdsCredentials(request) && !embedsSecret(object)) {
		return object
	}
	var all fields
	if parse(object, &all); holdsCredentials(request) {
		all["annotations"] = encode(annotations)
	}
	kept := fields{"requestURI": encode(request.Uri)}
	for _, key := range []string{
		"kind", "apiVersion", "level", "auditID", "stage", "verb", "user", "impersonatedUser", "sourceIPs", "userAgent",
		"requestReceivedTimestamp", "stageTimestamp", "timestamp", "annotations",
	} {
		if all[key] != nil {
			kept[key] = all[key]
		}
	}
	reference, status := record.ObjectRef, record.ResponseStatus
	reference.Name, status.Message, status.Details.Name = request.Name, request.Message, request.StatusName
	kept["objectRef"], kept["responseStatus"] = encode(reference), encode(status)
	return encode(kept)
}
