package fight

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"
	"github.com/zeebo/xxh3"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

// bodySummary is the fields that one request set.
type bodySummary struct {
	// Whole is set if the request replaced the object, and so removed what it left out.
	Whole bool `json:"whole,omitempty"`
	// Values maps each field's path to its value. Numbers and booleans are kept as they
	// are, and other values as a hash, since a finding must not quote a body.
	Values map[string]string `json:"values"`
}

const (
	// maxFields bounds the size of a summary.
	maxFields = 300
	// removed is the value of a field that a request removed.
	removed = "null"
	// hashPrefix starts a value that is kept as a hash.
	hashPrefix = "#"
)

// ignoredFields differ between any two writes, or only identify the object.
var ignoredFields = []string{
	"apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.resourceVersion", "metadata.generation",
	"metadata.uid", "metadata.creationTimestamp", "metadata.managedFields", "metadata.selfLink",
}

// summarizeBody returns a request's bodySummary as JSON, for the pattern's Detail. It
// is empty if the request has no body that can be compared with others.
func summarizeBody(r *detectors.Request) string {
	s := bodySummary{Whole: r.Verb == "update" && r.Subresource != "scale", Values: map[string]string{}}
	var object map[string]json.RawMessage
	if json.Unmarshal(r.RequestBody, &object) == nil && object != nil {
		// The server takes only the status from a write of the status, and all but the status from any other write.
		maps.DeleteFunc(object, func(key string, _ json.RawMessage) bool { return (key == "status") != (r.Subresource == "status") })
		s.addFields("", object)
	} else {
		isPatch := s.addPatch(r.RequestBody)
		if !isPatch {
			return ""
		}
	}
	encoded, _ := json.Marshal(s) // Strings always encode.
	return string(encoded)
}

// addPatch adds the steps of a JSON patch, and reports whether it could. It gives up
// on a patch that uses a list index, which names no field.
func (s *bodySummary) addPatch(body []byte) bool {
	var steps []struct {
		Op, Path string
		Value    json.RawMessage
	}
	if json.Unmarshal(body, &steps) != nil || listIndex.Match(body) {
		return false
	}
	for _, step := range steps {
		path := strings.NewReplacer("/", ".", "~1", "/", "~0", "~").Replace(strings.TrimPrefix(step.Path, "/"))
		switch step.Op {
		case "add", "replace":
			s.add(path, step.Value)
		case "remove":
			s.add(path, json.RawMessage(removed))
		}
	}
	return len(steps) > 0
}

// listIndex matches a step of a JSON patch whose path goes through a list.
var listIndex = regexp.MustCompile(`"path": ?"[^"]*/(\d+|-)[/"]`)

func (s *bodySummary) addFields(prefix string, object map[string]json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		// A strategic merge patch's directives start with $.
		if !strings.HasPrefix(key, "$") {
			s.add(prefix+key, object[key])
		}
	}
}

// add records the value of one field, or the values of all the fields within it.
func (s *bodySummary) add(path string, value json.RawMessage) {
	const maxPathBytes, maxValueBytes = 300, 24
	value = bytes.TrimSpace(value)
	if len(value) == 0 || slices.Contains(ignoredFields, path) {
		return
	}
	if len(s.Values) >= maxFields || len(path) > maxPathBytes {
		// The summary is now incomplete, so a field that it lacks may not have been removed.
		s.Whole = false
		return
	}
	var object map[string]json.RawMessage
	if value[0] == '{' && json.Unmarshal(value, &object) == nil {
		s.addFields(path+".", object)
		return
	}
	items, key := keyedItems(value)
	switch {
	case key != "":
		for _, item := range items {
			s.addFields(path+"["+strings.Trim(string(item[key]), `"`)+"].", item)
		}
	case value[0] == '[' || value[0] == '"':
		s.Values[path] = hashPrefix + strconv.FormatUint(xxh3.Hash(value), 36)
	default:
		s.Values[path] = wording.Clip(string(value), maxValueBytes)
	}
}

// keyedItems reads a list whose items all have a name or all have a type, as
// containers and conditions do. The key says which. It is empty for any other value.
func keyedItems(value json.RawMessage) (items []map[string]json.RawMessage, key string) {
	if value[0] != '[' || json.Unmarshal(value, &items) != nil || len(items) == 0 {
		return nil, ""
	}
	for _, key := range []string{"name", "type"} {
		if !slices.ContainsFunc(items, func(item map[string]json.RawMessage) bool { return item[key] == nil }) {
			return items, key
		}
	}
	return nil, ""
}

// dispute is a field that two components set differently.
type dispute struct {
	path string
	// ours and theirs say what each component does to the field. They are empty if that is not known.
	ours, theirs string
	// isRemoval is set if one of the components removes the field.
	isRemoval bool
}

// disputedFields compares the last few request bodies of two loops. known is false
// if either loop has fewer than two.
func disputedFields(a, b detectors.Loop) (fields []dispute, known bool) {
	ourBodies := bodies(a)
	theirBodies := bodies(b)
	if len(ourBodies) < 2 || len(theirBodies) < 2 {
		return nil, false
	}
	paths := slices.Collect(maps.Keys(ourBodies[0].Values))
	paths = slices.AppendSeq(paths, maps.Keys(theirBodies[0].Values))
	slices.Sort(paths)
	bothPatch := !ourBodies[0].Whole && !theirBodies[0].Whole
	for _, path := range slices.Compact(paths) {
		ours := valuesAt(ourBodies, path)
		theirs := valuesAt(theirBodies, path)
		if len(ours) == 0 || len(theirs) == 0 {
			continue
		}
		// An update may only be passing on a value that keeps moving, such as a time.
		// A value is deliberate if it stays the same, or is set by a patch.
		isDeliberate := min(len(ours), len(theirs)) == 1 || bothPatch
		everAgree := slices.ContainsFunc(ours, func(value string) bool { return slices.Contains(theirs, value) })
		if isDeliberate && !everAgree {
			isRemoval := ours[0] == removed || theirs[0] == removed
			fields = append(fields, dispute{path: path, ours: describeValues(ours), theirs: describeValues(theirs), isRemoval: isRemoval})
		}
	}
	// A field that one writer leaves out is often only a default that the other passes
	// on, so removals are reported only if there is nothing else.
	setByBoth := slices.DeleteFunc(slices.Clone(fields), func(field dispute) bool { return field.isRemoval })
	if len(setByBoth) > 0 {
		return setByBoth, true
	}
	return fields, true
}

func bodies(loop detectors.Loop) (all []bodySummary) {
	for _, detail := range loop.Details() {
		var s bodySummary
		if err := json.Unmarshal([]byte(detail), &s); err == nil {
			all = append(all, s)
		}
	}
	return all
}

// valuesAt returns the different values that some writes give a field.
func valuesAt(writes []bodySummary, path string) (values []string) {
	for _, s := range writes {
		value, isSet := s.Values[path]
		if !isSet && s.Whole {
			value = removed
		}
		if value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// describeValues says what a writer does to a field, given the values that it wrote.
func describeValues(values []string) string {
	switch {
	case len(values) > 1:
		return "sets it as it sees fit"
	case values[0] == removed:
		return "removes it"
	case strings.HasPrefix(values[0], hashPrefix):
		return "sets a value of its own"
	}
	return "sets it to " + values[0]
}
