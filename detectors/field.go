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
	// show writes the field's value to its place in a Target. It is nil if a Target has no such place.
	show func(*Target, string)
}

// The fields of the record itself. A field that a record lacks reads as "".
var (
	Verb        = makeField(".verb", (*Request).GetVerb, func(t *Target, value string) { t.Verb = value })
	APIGroup    = makeField(".objectRef.apiGroup", (*Request).GetApiGroup, func(t *Target, value string) { t.ApiGroup = value })
	APIVersion  = makeField(".objectRef.apiVersion", (*Request).GetApiVersion, func(t *Target, value string) { t.ApiVersion = value })
	Resource    = makeField(".objectRef.resource", (*Request).GetResource, func(t *Target, value string) { t.Resource = value })
	Subresource = makeField(".objectRef.subresource", (*Request).GetSubresource, func(t *Target, value string) { t.Subresource = value })
	Namespace   = makeField(".objectRef.namespace", (*Request).GetNamespace, func(t *Target, value string) { t.Namespace = value })
	Name        = makeField(".objectRef.name", (*Request).GetName, func(t *Target, value string) { t.Name = value })
	// CreatedName is Name, or for a create that was logged without one, the name
	// in the server's answer.
	CreatedName = makeField(
		`.objectRef.name // .responseStatus.details.name // (.responseStatus.message // "" | split("\""))[1]`, createdName, Name.show)
	// Path is the URI without its query.
	Path = makeField(`(.requestURI // "" | split("?"))[0]`, pathOf, func(t *Target, value string) { t.Path = value })
	// ReviewPath is the non-resource path that an access review asks about.
	ReviewPath = makeField(".requestObject.spec.nonResourceAttributes.path", (*Request).GetReviewPath, Path.show)
	// Reason and Message come from the response's status.
	Reason    = makeField(".responseStatus.reason", (*Request).GetReason, nil)
	Message   = makeField(".responseStatus.message", (*Request).GetMessage, nil)
	Username  = makeField(".user.username", (*Request).GetUsername, nil)
	UserAgent = makeField(".userAgent", (*Request).GetUserAgent, nil)
	// Caller is the component that sent the request. It has no reading in jq, and
	// so serves only in a [Pattern]'s Group.
	Caller = makeField("", (*Request).GetComponent, nil)
)

func makeField(jqPath string, read func(*Request) string, show func(*Target, string)) Field {
	return Field{&fieldSpec{jqPath, read, show}}
}

// NewField makes a field from a Go function and the same reading in jq. The jq expression
// must give what read does, or null for "", and contain no single quote. If the expression
// is empty, a finding that rests on the field has no reproduce command.
func NewField(jqExpression string, read func(*Request) string) Field {
	if jqExpression != "" {
		jqExpression = "(" + jqExpression + ")"
	}
	return makeField(jqExpression, read, nil)
}

// Parameter is the value of one of the URI's query parameters, still escaped.
func Parameter(name string) Field {
	expression := `.requestURI // "" | split("?")[1] // "" | split("\u0026")` +
		` | map(split("=") | select(.[0] == ` + jq.String(name) + `) | .[1:] | join("="))[0]`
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

// ShownAs returns a copy of the field whose value a [Target] shows in the place of other.
func (f Field) ShownAs(other Field) Field { return makeField(f.jq, f.read, other.show) }

// Of returns the field's value in a request.
func (f Field) Of(r *Request) string { return f.read(r) }

// JQ returns a jq expression for the field, to derive other fields from. It is empty
// if jq cannot read the field.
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

func pathOf(r *Request) string {
	withoutQuery, _, _ := strings.Cut(r.Uri, "?")
	return withoutQuery
}
