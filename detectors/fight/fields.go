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

// written is what one request set. Numbers and booleans are kept as they are, and
// other values as a hash, since a finding must not quote a body.
type written struct {
	// Whole is set if the request replaced the object, and so removed what it left out.
	Whole  bool              `json:"whole,omitempty"`
	Values map[string]string `json:"values"`
}

const (
	maxFields = 300
	removed   = "null"
	hashMark  = "#"
)

// bookkeeping is what differs between any two writes, or is no part of the object.
var bookkeeping = []string{
	"apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.resourceVersion", "metadata.generation",
	"metadata.uid", "metadata.creationTimestamp", "metadata.managedFields", "metadata.selfLink",
}

// digest is empty if the request has no body that can be compared with others.
func digest(r *detectors.Request) string {
	w := written{Whole: r.Verb == "update" && r.Subresource != "scale", Values: map[string]string{}}
	var object map[string]json.RawMessage
	if json.Unmarshal(r.RequestBody, &object) == nil && object != nil {
		// The server ignores the rest of each.
		maps.DeleteFunc(object, func(key string, _ json.RawMessage) bool { return (key == "status") != (r.Subresource == "status") })
		w.addFields("", object)
	} else if !w.addPatch(r.RequestBody) {
		return ""
	}
	encoded, _ := json.Marshal(w) // Strings always encode.
	return string(encoded)
}

// addPatch reads a JSON patch. It gives up on a list index, which names no field.
func (w *written) addPatch(body []byte) bool {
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
			w.add(path, step.Value)
		case "remove":
			w.add(path, json.RawMessage(removed))
		}
	}
	return len(steps) > 0
}

var listIndex = regexp.MustCompile(`"path": ?"[^"]*/(\d+|-)[/"]`)

func (w *written) addFields(prefix string, object map[string]json.RawMessage) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		// A strategic merge patch's directives start with $.
		if !strings.HasPrefix(key, "$") {
			w.add(prefix+key, object[key])
		}
	}
}

func (w *written) add(path string, value json.RawMessage) {
	const longestPath = 300
	var object map[string]json.RawMessage
	switch value = bytes.TrimSpace(value); {
	case len(value) == 0 || slices.Contains(bookkeeping, path):
	case len(w.Values) >= maxFields || len(path) > longestPath:
		w.Whole = false
	case value[0] == '{' && json.Unmarshal(value, &object) == nil:
		w.addFields(path+".", object)
	case value[0] == '[' && w.addItems(path, value):
	case value[0] == '[' || value[0] == '"':
		w.Values[path] = hashMark + strconv.FormatUint(xxh3.Hash(value), 36)
	default:
		w.Values[path] = wording.Clip(string(value), 24)
	}
}

// addItems reads a list whose items have a name or a type, as containers and conditions do.
func (w *written) addItems(path string, list json.RawMessage) bool {
	var items []map[string]json.RawMessage
	if json.Unmarshal(list, &items) != nil || len(items) == 0 {
		return false
	}
	for _, key := range []string{"name", "type"} {
		if !slices.ContainsFunc(items, func(item map[string]json.RawMessage) bool { return item[key] == nil }) {
			for _, item := range items {
				w.addFields(path+"["+strings.Trim(string(item[key]), `"`)+"].", item)
			}
			return true
		}
	}
	return false
}

// dispute is a field that two components set differently. What each does to it
// is worded if it can be shown.
type dispute struct {
	path, ours, theirs string
	isRemoval          bool
}

// contested compares the last few bodies of two loops. known is false if either has too few.
func contested(a, b detectors.Loop) (fields []dispute, known bool) {
	ours, theirs := bodies(a), bodies(b)
	if len(ours) < 2 || len(theirs) < 2 {
		return nil, false
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(ours[0].Values)), slices.Collect(maps.Keys(theirs[0].Values)))))) {
		our, their := valuesAt(ours, path), valuesAt(theirs, path)
		// An update may only be passing on a value that moves, such as a time. A patch means it.
		meant := min(len(our), len(their)) == 1 || !ours[0].Whole && !theirs[0].Whole
		if len(our) > 0 && len(their) > 0 && meant && !slices.ContainsFunc(our, func(value string) bool { return slices.Contains(their, value) }) {
			fields = append(fields, dispute{path, wordValues(our), wordValues(their), our[0] == removed || their[0] == removed})
		}
	}
	// What one leaves out is often only a default that the other passes on.
	if set := slices.DeleteFunc(slices.Clone(fields), func(field dispute) bool { return field.isRemoval }); len(set) > 0 {
		return set, true
	}
	return fields, true
}

func bodies(loop detectors.Loop) (all []written) {
	for _, detail := range loop.Details() {
		if w := (written{}); json.Unmarshal([]byte(detail), &w) == nil {
			all = append(all, w)
		}
	}
	return all
}

// valuesAt returns the different values that some writes give a field.
func valuesAt(writes []written, path string) (values []string) {
	for _, w := range writes {
		value, isSet := w.Values[path]
		if !isSet && w.Whole {
			value = removed
		}
		if value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

func wordValues(values []string) string {
	switch {
	case len(values) > 1:
		return "sets it as it sees fit"
	case values[0] == removed:
		return "removes it"
	case strings.HasPrefix(values[0], hashMark):
		return "sets a value of its own"
	}
	return "sets it to " + values[0]
}
