package kube

import (
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/shape"
)

// ResourceFields returns the fields that name a type of object, after any extra
// ones: the API group, the resource and the subresource.
func ResourceFields(extra ...detectors.Field) []detectors.Field {
	return slices.Concat(extra, []detectors.Field{detectors.APIGroup, detectors.Resource, detectors.Subresource})
}

// CollectionFields returns the fields that name the objects of one type in one
// namespace, after any extra ones.
func CollectionFields(extra ...detectors.Field) []detectors.Field {
	return append(ResourceFields(extra...), detectors.Namespace)
}

// ObjectFields returns the fields that name one object, after any extra ones.
func ObjectFields(extra ...detectors.Field) []detectors.Field {
	return append(CollectionFields(extra...), detectors.Name)
}

var (
	labelSelector = detectors.Parameter("labelSelector")
	fieldSelector = detectors.Parameter("fieldSelector")
)

// LabelAndFieldSelector is the label selector of a list or watch, followed by its
// field selector. It is empty for a request that asks for everything.
var LabelAndFieldSelector = detectors.NewField(labelSelector.JQ()+" + "+fieldSelector.JQ(), func(r *detectors.Request) string {
	return labelSelector.Of(r) + fieldSelector.Of(r)
})

// Instance tells one running copy of a component from another. It is the node
// that sent a request, or else the pod, or else the source address.
var Instance = detectors.NewField(`if .user.username // "" | startswith("system:node:") then .user.username`+
	` else .user.extra["authentication.kubernetes.io/pod-name"][0] // .sourceIPs[0] end`, shape.Instance)

// ContainingNamespace is the namespace that an object is in, and is empty for a
// Namespace itself. detectors.Namespace differs there: on some verbs only, it
// gives the Namespace's own name.
var ContainingNamespace = detectors.NewField(`if .objectRef.resource == "namespaces" then "" else .objectRef.namespace end`,
	func(r *detectors.Request) string {
		if r.Resource == "namespaces" {
			return ""
		}
		return r.Namespace
	}).ShownAs(detectors.Namespace)

// NamePrefix is an object's name with * in place of its generated part, so that
// web-7d9f8b6c5-x2k4p is web-*. That part starts at the first word that looks
// random, or else at the last word. NamePrefix is empty for a create with
// generateName, which is logged without a name.
var NamePrefix = detectors.NewField(namePrefixJQ, func(r *detectors.Request) string { return namePrefix(r.Name) }).ShownAs(detectors.Name)

// namePrefixJQ does in a reproduce command what namePrefix and looksRandom do here.
const namePrefixJQ = `.objectRef.name | strings | select(. != "") | split("-") | .[:([(.[:-1] | to_entries[] | ` +
	`select(.value | test("[0-9].*[0-9]|^[a-f]{8}$") or length >= 5 and test("[0-9]|^[^aeiouy]*$")).key), length - 1] | min)]` +
	` + ["*"] | join("-")`

func namePrefix(name string) string {
	if name == "" {
		return ""
	}
	lastWordStart := strings.LastIndex(name, "-") + 1
	kept := 0
	for word := range strings.SplitSeq(name[:lastWordStart], "-") {
		if kept+len(word) >= lastWordStart || looksRandom(word) {
			break
		}
		kept += len(word) + len("-")
	}
	return name[:kept] + "*"
}

// looksRandom reports whether a word is a counter, a hash, a part of a UUID, or a
// suffix from generateName, whose letters include no vowel.
func looksRandom(word string) bool {
	const digits = "0123456789"
	firstDigit := strings.IndexAny(word, digits)
	if firstDigit < strings.LastIndexAny(word, digits) {
		return true
	}
	if len(word) == 8 && strings.Trim(word, "abcdef") == "" {
		return true
	}
	return len(word) >= 5 && (firstDigit >= 0 || !strings.ContainsAny(word, "aeiouy"))
}

// ResourceOfKind guesses the resource of a kind, as kubectl does without
// discovery: "NetworkPolicy" gives "networkpolicies". An empty kind gives "".
func ResourceOfKind(kind string) string {
	name := strings.ToLower(kind)
	switch {
	case name == "" || name == "endpoints":
		return name
	case strings.HasSuffix(name, "s"):
		return name + "es"
	case strings.HasSuffix(name, "y") && !strings.HasSuffix(name, "ay"):
		return strings.TrimSuffix(name, "y") + "ies"
	}
	return name + "s"
}
