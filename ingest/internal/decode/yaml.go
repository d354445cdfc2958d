package decode

import (
	"bytes"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

var yamlOpening = regexp.MustCompile(`^(?:(?:---|#.*)?\s*\n)*(?:- )?(?:(?:apiVersion|kind): \S+|items:|metadata:)(?: \[\])?\s*\n`)

func isYAMLManifest(head []byte) bool { return yamlOpening.Match(head) }

// maxManifestBytes is over what etcd stores of one object.
const maxManifestBytes = 4 << 20

// yamlObject is the lines of one object: a document, or an item of a list.
type yamlObject struct {
	text []byte
	line int64
	// indent is the column of its own keys.
	indent int
}

// yamlManifests cuts YAML into objects by its indentation, so that a list of any size
// takes little memory and an object is parsed only if it is wanted. It stops where the
// logs in the output of kubectl cluster-info dump begin.
func (d *Decoder) yamlManifests(in *window) {
	d.stream.hasManifests = true
	var current yamlObject
	finish := func() {
		d.yamlObject(current)
		current = yamlObject{text: current.text[:0]}
	}
	// dashAt is the column of the dashes of the list that is being read, or else -1.
	dashAt, expectsList, hasVersion := -1, true, false
	for d.err == nil && in.skipPadding() && !bytes.HasPrefix(in.peek(len("==== ")), []byte("==== ")) {
		number := in.line
		line, _ := in.takeLine()
		line = bytes.TrimRight(line, "\r")
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		if len(content) == 0 || indent == 0 && content[0] == '#' {
			continue
		}
		isItem := bytes.HasPrefix(content, []byte("- "))
		if expectsList && isItem {
			dashAt = indent
		}
		expectsList = false
		switch {
		case isItem && indent == dashAt:
			finish()
			current.indent = indent + len("- ")
			line = slices.Concat(bytes.Repeat([]byte(" "), current.indent), content[len("- "):])
		case indent > 0:
		case bytes.HasPrefix(line, []byte("---")):
			finish()
			dashAt, expectsList, hasVersion = -1, true, false
			continue
		case string(bytes.TrimSpace(line)) == "items:":
			current.text, expectsList = current.text[:0], true
			continue
		default:
			// kubectl prints one list after another with nothing between them.
			startsObject := bytes.HasPrefix(line, []byte("apiVersion: "))
			if dashAt >= 0 || startsObject && hasVersion {
				finish()
			}
			dashAt, hasVersion = -1, hasVersion || startsObject
		}
		current.add(line, number)
	}
	finish()
}

func (o *yamlObject) add(line []byte, number int64) {
	if len(o.text) == 0 {
		o.line = number
	}
	if len(o.text) <= maxManifestBytes {
		o.text = append(append(o.text, line...), '\n')
	}
}

// kind reads the object's kind without parsing it.
func (o *yamlObject) kind() string {
	key := append(bytes.Repeat([]byte(" "), o.indent), "kind: "...)
	for line := range bytes.Lines(o.text) {
		if value, isKind := bytes.CutPrefix(line, key); isKind {
			return string(bytes.Trim(value, " \n\"'"))
		}
	}
	return ""
}

func (o *yamlObject) isWanted() bool {
	has := func(key string) bool { return bytes.Contains(o.text, []byte(" "+key+":")) }
	switch kind := o.kind(); kind {
	case "Secret":
		return false
	case "":
		return slices.ContainsFunc(kindMarks, func(mark kindMark) bool { return has(mark.key) })
	default:
		return manifestReaders()[kind] != nil || has("deletionTimestamp")
	}
}

func (d *Decoder) yamlObject(object yamlObject) {
	if !object.isWanted() {
		return
	}
	if len(object.text) > maxManifestBytes {
		d.skip(TooLong, object.line)
		return
	}
	converted, err := yaml.YAMLToJSON(object.text)
	if err != nil {
		d.skip(Malformed, object.line)
		return
	}
	d.readManifest(converted, object.line)
}
