package decode

import (
	"bytes"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

var (
	yamlOpening = regexp.MustCompile(`^(?:(?:---|%YAML .*)? *(?:#.*)?\s*\n)*(?:- )?(?:(?:apiVersion|kind): \S+|items:|metadata:)(?: \[\])?(?: +#.*)?\s*\n`)
	// objectOpening starts a manifest below something else, such as the command that printed it.
	objectOpening = regexp.MustCompile(`^(?:apiVersion|kind): \S+\s*$`)
	// yamlLine is how a line of a manifest starts if it is not indented: with a key, a dash or a comment.
	yamlLine = regexp.MustCompile(`^(?:[#-]|"?[A-Za-z][\w./-]*"?:(?:\s|$))`)
)

func isYAMLManifest(head []byte) bool { return yamlOpening.Match(head) }

// opensYAMLObject is asked of every line of text, so it looks at the first letter first.
func opensYAMLObject(line []byte) bool {
	return len(line) > 0 && (line[0] == 'a' || line[0] == 'k') && objectOpening.Match(line)
}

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
// takes little memory and an object is parsed only if it is wanted. It stops where a
// log begins, as in the output of kubectl cluster-info dump.
func (d *Decoder) yamlManifests(in *window) {
	d.stream.hasManifests = true
	var current yamlObject
	finish := func() {
		d.yamlObject(current)
		current = yamlObject{text: current.text[:0]}
	}
	// dashAt is the column of the dashes of the list that is being read, or else -1.
	dashAt, expectsList, hasVersion := -1, true, false
	for d.err == nil && in.skipPadding() {
		if head, _ := in.peekLine(sniffBytes); len(head) > 0 && head[0] != ' ' && !yamlLine.Match(head) {
			if bytes.HasPrefix(head, []byte("==== ")) || isRecord(head) {
				break
			}
			// This is a marker of YAML's, or a shell's prompt.
			in.takeLine()
			continue
		}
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
			value, _, _ = bytes.Cut(value, []byte("#"))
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
