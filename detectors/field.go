package detectors

import (
	"cmp"
	"strings"

	"github.com/auditsift/auditsift/internal/audit/jq"
)

// Field is a part of an audit record to select or group requests by. Each has
// one reading in Go and one in jq, which is what keeps a finding's count and its
// reproduce command in step.
type Field struct{ *fieldSpec }

type fieldSpec struct {
	jq   string
	read func(*Request) string
	// show is nil for a field that a Target has no place for.
	show func(*Target, string)
}

// The fields of the record itself. One that a record lacks reads as "".
var (
	Verb        = shown(".verb", (*Request).GetVerb, func(t *Target, value string) { t.Verb = value })
	APIGroup    = shown(".objectRef.apiGroup", (*Request).GetApiGroup, func(t *Target, value string) { t.ApiGroup = value })
	APIVersion  = shown(".objectRef.apiVersion", (*Request).GetApiVersion, func(t *Target, value string) { t.ApiVersion = value })
	Resource    = shown(".objectRef.resource", (*Request).GetResource, func(t *Target, value string) { t.Resource = value })
	Subresource = shown(".objectRef.subresource", (*Request).GetSubresource, func(t *Target, value string) { t.Subresource = value })
	Namespace   = shown(".objectRef.namespace", (*Request).GetNamespace, func(t *Target, value string) { t.Namespace = value })
	Name        = shown(".objectRef.name", (*Request).GetName, func(t *Target, value string) { t.Name = value })
	// CreatedName is Name, or for a create that was logged without one, the name
	// in the server's answer.
	CreatedName = shown(`.objectRef.name // .responseStatus.details.name // (.responseStatus.message // "" | split("\""))[1]`, createdName, Name.show)
	// Path is the URI without its query.
	Path = shown(`(.requestURI // "" | split("?"))[0]`, path, func(t *Target, value string) { t.Path = value })
	// ReviewPath is the non-resource path that an access review asks about.
	ReviewPath = shown(".requestObject.spec.nonResourceAttributes.path", (*Request).GetReviewPath, Path.show)
	// Reason and Message are those of the response's status.
	Reason    = shown(".responseStatus.reason", (*Request).GetReason, nil)
	Message   = shown(".responseStatus.message", (*Request).GetMessage, nil)
	Username  = shown(".user.username", (*Request).GetUsername, nil)
	UserAgent = shown(".userAgent", (*Request).GetUserAgent, nil)
	// Caller is the component that sent the request. It has no reading in jq, and
	// so serves only in a [Pattern]'s Group.
	Caller = shown("", (*Request).GetComponent, nil)
)

func shown(jqPath string, read func(*Request) string, show func(*Target, string)) Field {
	return Field{&fieldSpec{jqPath, read, show}}
}

// NewField derives a field. The jq expression must give what read does, or null
// for "", and hold no single quote. If it is empty, a finding that rests on the
// field has no reproduce command.
func NewField(jqExpression string, read func(*Request) string) Field {
	if jqExpression != "" {
		jqExpression = "(" + jqExpression + ")"
	}
	return shown(jqExpression, read, nil)
}

// Parameter is the value of one of the URI's query parameters, still escaped.
func Parameter(name string) Field {
	expression := `.requestURI // "" | split("?")[1] // "" | split("\u0026") | map(split("=") | select(.[0] == ` + jq.String(name) + `) | .[1:] | join("="))[0]`
	return NewField(expression, func(r *Request) string {
		_, query, _ := strings.Cut(r.Uri, "?")
		query, _, _ = strings.Cut(query, "?")
		for pair := range strings.SplitSeq(query, "&") {
			if key, value, _ := strings.Cut(pair, "="); key == name {
				return value
			}
		}
		return ""
	})
}

// ShownAs returns the field, made to fill the place that another has in a Target.
func (f Field) ShownAs(other Field) Field { return shown(f.jq, f.read, other.show) }

// Of reads the field.
func (f Field) Of(r *Request) string { return f.read(r) }

// JQ is a jq expression for the field, to derive others from. It is empty if
// there is none.
func (f Field) JQ() string {
	if f.jq == "" {
		return ""
	}
	return "(" + f.jq + ` // "")`
}

func createdName(r *Request) string {
	_, quoted, _ := strings.Cut(r.Message, `"`)
	quoted, _, _ = strings.Cut(quoted, `"`)
	return cmp.Or(r.Name, r.StatusName, quoted)
}

func path(r *Request) string {
	withoutQuery, _, _ := strings.Cut(r.Uri, "?")
	return withoutQuery
}
