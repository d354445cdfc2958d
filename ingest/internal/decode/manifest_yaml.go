package decode

import (
	"bytes"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

// yamlOpening matches the start of a YAML manifest or list, after any comments and document markers.
var yamlOpening = regexp.MustCompile(`^(?:(?:---|%YAML .*)? *(?:#.*)?\s*\n)*` +
	`(?:- )?(?:(?:apiVersion|kind): \S+|items:|metadata:)(?: \[\])?(?: +#.*)?\s*\n`)

// yamlObjectOpening matches the first line of a manifest that is below other text, such as the command that printed it.
var yamlObjectOpening = regexp.MustCompile(`^(?:apiVersion|kind): \S+\s*$`)

// yamlLine matches a line of a manifest that is not indented. Such a line starts with a key, a dash or a comment.
var yamlLine = regexp.MustCompile(`^(?:[#-]|"?[A-Za-z][\w./-]*"?:(?:\s|$))`)

func isYAMLManifest(head []byte) bool { return yamlOpening.Match(head) }

// opensYAMLObject reports whether a line matches yamlObjectOpening. It is called for every line of text,
// so it checks the first letter before it runs the pattern.
func opensYAMLObject(line []byte) bool {
	return len(line) > 0 && (line[0] == 'a' || line[0] == 'k') && yamlObjectOpening.Match(line)
}

// maxManifestBytes bounds one object in YAML. It is more than etcd stores of one object.
const maxManifestBytes = 4 << 20

// decodeYAML splits YAML into objects by its indentation, so that a list of any size takes little memory and only
// wanted objects are parsed. It stops where a log begins, as in the output of kubectl cluster-info dump.
func (d *Decoder) decodeYAML(in *window) {
	d.stream.hasManifests = true
	splitter := yamlSplitter{decode: d.decodeYAMLObject, dashColumn: noList, expectsList: true}
	for d.err == nil && in.skipPadding() {
		head, _ := in.peekLine(sniffBytes)
		isYAML := len(head) == 0 || head[0] == ' ' || yamlLine.Match(head)
		if !isYAML && (bytes.HasPrefix(head, []byte("==== ")) || isJSONOrTimestamped(head)) {
			break
		}
		number := in.line
		line, _ := in.takeLine()
		// Other lines, such as YAML's directives and a shell's prompt, are dropped.
		if isYAML {
			splitter.addLine(bytes.TrimRight(line, "\r"), number)
		}
	}
	splitter.finishObject()
}

// yamlSplitter groups lines of YAML into objects, and passes each object to decode.
type yamlSplitter struct {
	decode  func(yamlObject)
	current yamlObject
	// dashColumn is the column of the dashes of the list of objects that is being read, or noList.
	dashColumn int
	// expectsList is set where a list of objects can begin: at the start of a document, and after "items:".
	expectsList bool
	// hasAPIVersion is set once the document has had an apiVersion that is not indented.
	hasAPIVersion bool
}

const noList = -1

func (s *yamlSplitter) addLine(line []byte, number int64) {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	if len(content) == 0 || indent == 0 && content[0] == '#' {
		return
	}
	isItem := bytes.HasPrefix(content, []byte("- "))
	if s.expectsList && isItem {
		s.dashColumn = indent
	}
	s.expectsList = false
	switch {
	case isItem && indent == s.dashColumn:
		s.finishObject()
		// With spaces in place of its dash, the item is a document of its own.
		s.current.indent = indent + len("- ")
		line = slices.Concat(bytes.Repeat([]byte(" "), s.current.indent), content[len("- "):])
	case indent > 0:
	case bytes.HasPrefix(line, []byte("---")):
		s.finishObject()
		s.dashColumn = noList
		s.expectsList = true
		s.hasAPIVersion = false
		return
	case string(bytes.TrimSpace(line)) == "items:":
		// The lines so far belong to the list itself, and are dropped.
		s.current.text = s.current.text[:0]
		s.expectsList = true
		return
	default:
		// kubectl prints one list after another with nothing between them.
		isAPIVersion := bytes.HasPrefix(line, []byte("apiVersion: "))
		if s.dashColumn != noList || isAPIVersion && s.hasAPIVersion {
			s.finishObject()
		}
		s.dashColumn = noList
		s.hasAPIVersion = s.hasAPIVersion || isAPIVersion
	}
	s.current.add(line, number)
}

func (s *yamlSplitter) finishObject() {
	s.decode(s.current)
	s.current = yamlObject{text: s.current.text[:0]}
}

// yamlObject is the lines of one Kubernetes object, which is a document or an item of a list.
type yamlObject struct {
	text []byte
	line int64
	// indent is the column of the object's top-level keys.
	indent int
}

// add appends a line, unless the object is already over maxManifestBytes.
func (o *yamlObject) add(line []byte, number int64) {
	if len(o.text) == 0 {
		o.line = number
	}
	if len(o.text) <= maxManifestBytes {
		o.text = append(append(o.text, line...), '\n')
	}
}

// kind returns the object's kind, or "", without parsing the object.
func (o *yamlObject) kind() string {
	key := append(bytes.Repeat([]byte(" "), o.indent), "kind: "...)
	for line := range bytes.Lines(o.text) {
		if value, isKind := bytes.CutPrefix(line, key); isKind {
			value, _, _ = bytes.Cut(value, []byte("#"))
			return string(bytes.Trim(value, " \n\"'"))
		}
	}
	return ""
}

// isWanted reports whether the object could give an event, and so is worth parsing.
func (o *yamlObject) isWanted() bool {
	has := func(key string) bool { return bytes.Contains(o.text, []byte(" "+key+":")) }
	switch kind := o.kind(); kind {
	case "Secret":
		return false
	case "":
		return kindFromKeys(has) != ""
	default:
		return readerOfKind(kind) != nil || has("deletionTimestamp")
	}
}

// decodeYAMLObject converts a wanted object to JSON, and reads it as a manifest.
func (d *Decoder) decodeYAMLObject(object yamlObject) {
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
