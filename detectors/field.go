package detectors

import (
	"cmp"
	"strings"
)

// Field is a part of an audit record to select or group requests by. Each has
// one reading in Go and one in jq, which is what keeps a finding's count and its
// reproduce command in step.
type Field int

// The fields. One that a record lacks reads as "".
const (
	Verb Field = iota
	APIGroup
	APIVersion
	Resource
	Subresource
	Namespace
	Name
	// CreatedName is Name, or for a create that was logged without one, the name
	// in the server's answer.
	CreatedName
	// Path is the URI without its query.
	Path
	// ReviewPath is the non-resource path that an access review asks about.
	ReviewPath
	// Reason and Message are those of the response's status.
	Reason
	Message
)

type fieldSpec struct {
	jq   string
	read func(*Request) string
	// show is nil for a field that a Target has no place for.
	show func(*Target, string)
}

var fieldSpecs = [...]fieldSpec{
	Verb:        {".verb", (*Request).GetVerb, func(t *Target, value string) { t.Verb = value }},
	APIGroup:    {".objectRef.apiGroup", (*Request).GetApiGroup, func(t *Target, value string) { t.ApiGroup = value }},
	APIVersion:  {".objectRef.apiVersion", (*Request).GetApiVersion, func(t *Target, value string) { t.ApiVersion = value }},
	Resource:    {".objectRef.resource", (*Request).GetResource, func(t *Target, value string) { t.Resource = value }},
	Subresource: {".objectRef.subresource", (*Request).GetSubresource, func(t *Target, value string) { t.Subresource = value }},
	Namespace:   {".objectRef.namespace", (*Request).GetNamespace, func(t *Target, value string) { t.Namespace = value }},
	Name:        {".objectRef.name", (*Request).GetName, showName},
	CreatedName: {`.objectRef.name // .responseStatus.details.name // (.responseStatus.message // "" | split("\""))[1]`, createdName, showName},
	Path:        {`(.requestURI // "" | split("?"))[0]`, path, showPath},
	ReviewPath:  {".requestObject.spec.nonResourceAttributes.path", (*Request).GetReviewPath, showPath},
	Reason:      {".responseStatus.reason", (*Request).GetReason, nil},
	Message:     {".responseStatus.message", (*Request).GetMessage, nil},
}

func showName(t *Target, value string) { t.Name = value }
func showPath(t *Target, value string) { t.Path = value }

func createdName(r *Request) string {
	_, quoted, _ := strings.Cut(r.Message, `"`)
	quoted, _, _ = strings.Cut(quoted, `"`)
	return cmp.Or(r.Name, r.StatusName, quoted)
}

func path(r *Request) string {
	withoutQuery, _, _ := strings.Cut(r.Uri, "?")
	return withoutQuery
}

func (f Field) read(r *Request) string { return fieldSpecs[f].read(r) }

func (f Field) jq() string { return fieldSpecs[f].jq + ` // ""` }
