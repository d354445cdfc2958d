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

// redacted stands in place of whatever has been removed.
const redacted = "[redacted]"

// tokenParameter matches a query parameter that holds a credential. Its group is everything before the value.
var tokenParameter = regexp.MustCompile(
	`(?i)((?:[?&]|\\u0026)(?:[a-z_]*token|password|client_secret|(?:x-amz-|x-goog-)?signature)=)[^&\s"\\]*`)

// urlPassword matches the user and the password in a URL.
var urlPassword = regexp.MustCompile(`://[^/@\s"\\:]*:[^/@\s"\\]*@`)

// loggedBody matches a body in a client's log. A client prints every body at -v=8.
var loggedBody = regexp.MustCompile(`(?s)((?:Request|Response) Body).+`)

// loggedToken matches a bearer token in a client's log. A client prints its headers at -v=9.
var loggedToken = regexp.MustCompile(`([Bb]earer) [\w.~+/=-]{16,}`)

// longBase64 matches a long run of base64, which is how a Secret's value looks in a piece of a split line.
var longBase64 = regexp.MustCompile(`[A-Za-z0-9+/=]{200,}`)

// harmlessCause matches words of the API server's own that are kept when the rest of a message is
// removed, because detectors tell from them whose fault a 5xx is.
var harmlessCause = regexp.MustCompile(
	`^Internal error occurred: failed calling webhook "[a-z0-9.-]+"|Too large resource version|too large|larger than max|^etcdserver`)

// holdsCredentials reports whether a request is for a resource whose bodies hold credentials.
// Routes are among them, because a Route can hold a TLS key.
func holdsCredentials(r *auditsiftv1.Request) bool {
	switch r.Resource {
	case "secrets", "tokenreviews", "tokenrequests", "routes",
		"oauthaccesstokens", "oauthauthorizetokens", "useroauthaccesstokens", "oauthclients":
		return true
	}
	return r.Subresource == "token"
}

// redactRequest removes credentials from the fields of a request other than its bodies and annotations.
func redactRequest(r *auditsiftv1.Request) {
	r.Uri = redactURLs(r.Uri)
	r.Message = redactURLs(r.Message)
	if !holdsCredentials(r) {
		return
	}
	// Before OpenShift 4.6 an OAuth token's name was the token, not its hash.
	if name := r.Name; strings.HasSuffix(r.Resource, "tokens") && name != "" && !strings.HasPrefix(name, "sha256~") {
		// Tokens must stay distinct, or many looked up once each would be one loop.
		sum := sha256.Sum256([]byte(name))
		r.Name = redacted + hex.EncodeToString(sum[:6])
		r.StatusName, r.Message = "", ""
		r.Uri = strings.ReplaceAll(r.Uri, name, r.Name)
	}
	switch r.Code {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusConflict, http.StatusTooManyRequests:
		// The messages for these codes are kept, as they do not quote the object.
	default:
		// A validation or patch error quotes the value that it refused.
		if r.Message != "" {
			r.Message = strings.Join(append(harmlessCause.FindAllString(r.Message, 2), redacted), " ")
		}
	}
}

// redactLog removes bodies, tokens and the credentials in URLs from a log message.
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

// redactURLs removes passwords and tokens from the URLs in a text. It leaves JSON valid, so it serves for bodies too.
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

// mayHaveTokenParameter is a quick test for tokenParameter. It looks before each = for the end of
// a name that the pattern knows, in any case.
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

// harmlessAnnotations are the prefixes of the annotations that are known to hold no value from the object.
var harmlessAnnotations = []string{
	"authorization.k8s.io/", "authentication.k8s.io/", "apiserver.latency.k8s.io/", "audit.k8s.io/", "k8s.io/",
	"failed-open.", auditsiftv1.QueryAnnotation,
}

// keepsAnnotation reports whether an annotation of a request can be kept. A request for a credential keeps
// only harmlessAnnotations. A mutating webhook's patch, for example, has the values that the webhook set.
func keepsAnnotation(r *auditsiftv1.Request, key string) bool {
	isPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return !holdsCredentials(r) || slices.ContainsFunc(harmlessAnnotations, isPrefix)
}

// keepsBodies reports whether a request's bodies can be kept. Those of a request with no resource
// cannot, because they could be anything.
func (o *Options) keepsBodies(r *auditsiftv1.Request) bool {
	return r.Resource != "" && !holdsCredentials(r) &&
		!slices.Contains(o.DropBodies, r.Resource) && !slices.Contains(o.DropBodies, "*")
}

// embedsSecret reports whether an object may have a Secret's manifest inside it, as a Template or a ManifestWork can.
func embedsSecret(object []byte) bool {
	has := func(text string) bool { return bytes.Contains(object, []byte(text)) }
	return (has(`"Secret"`) || has(`\"Secret\"`) || has("kind: Secret")) && (has(`"data`) || has("data:") || has("stringData"))
}

// keptBody returns a body with its URLs redacted, or nil for a body that is too large or embeds a Secret.
// The result can point into the record.
func keptBody(object []byte) []byte {
	if len(object) > maxBodyBytes || embedsSecret(object) || string(object) == "null" {
		return nil
	}
	text := unsafeString(object)
	if safe := redactURLs(text); safe != text {
		return []byte(safe)
	}
	return object
}

// harmlessFields are the fields of an audit record that withoutCredentials copies as they are.
var harmlessFields = []string{
	"kind", "apiVersion", "level", "auditID", "stage", "verb", "user", "impersonatedUser", "sourceIPs", "userAgent",
	"requestReceivedTimestamp", "stageTimestamp", "timestamp", "annotations",
}

// withoutCredentials returns an audit record's JSON, given the request that has been made and redacted from the record.
// If there is anything to remove, it rebuilds the JSON from known fields alone, because a collector may have added
// a copy of the whole line under any key.
func withoutCredentials(object []byte, record *auditRecord, request *auditsiftv1.Request) []byte {
	isCredential := holdsCredentials(request)
	var annotations map[string]string
	dropsAnnotations := false
	if isCredential {
		annotations, dropsAnnotations = harmlessAnnotationsOf(record, request)
	}
	hasBody := len(record.RequestObject)+len(record.ResponseObject) > 0
	hasSecretBody := hasBody && (isCredential || embedsSecret(object))
	if !dropsAnnotations && !hasSecretBody && !wasRedacted(record, request) {
		return object
	}

	var all fields
	parseJSON(object, &all) // The extractor has already read the object.
	if isCredential {
		all["annotations"] = encodeJSON(annotations)
	}
	reference, status := record.ObjectRef, record.ResponseStatus
	reference.Name = request.Name
	status.Message = request.Message
	status.Details.Name = request.StatusName
	kept := fields{"requestURI": encodeJSON(request.Uri), "objectRef": encodeJSON(reference), "responseStatus": encodeJSON(status)}
	for _, key := range harmlessFields {
		if all[key] != nil {
			kept[key] = all[key]
		}
	}
	return encodeJSON(kept)
}

// harmlessAnnotationsOf returns the annotations of a record that can be kept, and whether the record has any others.
func harmlessAnnotationsOf(record *auditRecord, request *auditsiftv1.Request) (kept map[string]string, hasOthers bool) {
	parseJSON(record.Annotations, &kept) // A record need not have annotations.
	logged := len(kept)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !keepsAnnotation(request, key) })
	return kept, len(kept) < logged
}

// wasRedacted reports whether redactRequest removed anything from the request that was made from a record.
func wasRedacted(record *auditRecord, request *auditsiftv1.Request) bool {
	uri, message := record.RequestURI, record.ResponseStatus.Message
	return strings.HasSuffix(request.Message, redacted) || strings.HasPrefix(request.Name, redacted) ||
		redactURLs(uri) != uri || redactURLs(message) != message
}
