package decode

import (
	"bytes"
	"regexp"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Forms is a set of the wire contract's forms, with a bit for each.
type Forms uint32

// List returns the forms in the order of their numbers.
func (f Forms) List() (forms []auditsiftv1.Form) {
	for form := auditsiftv1.Form_FORM_INDENTED; form <= auditsiftv1.Form_FORM_BASE64; form++ {
		if f&FormsOf(form) != 0 {
			forms = append(forms, form)
		}
	}
	return forms
}

// FormsOf returns the set of one form.
func FormsOf(form auditsiftv1.Form) Forms { return 1 << form }

// streamFacts is what has been learnt of the outermost stream.
type streamFacts struct {
	forms Forms
	// isFile is set if the stream, should it hold no log at all, is to be skipped as one file.
	isFile bool
	// wasOfUse is set once it has given an event, or has described its cluster.
	wasOfUse     bool
	hasManifests bool
	// isOfKubernetes is set if it shows signs of an audit record or a manifest, whose damage must be told.
	isOfKubernetes bool
	// These lines are counted one by one only if the file turns out to be a log.
	unrecognized, malformed heldLines
}

type heldLines struct{ count, first int64 }

func (d *Decoder) release(held *heldLines, reason string) {
	for ; held.count > 0; held.count-- {
		d.out.Skip(d.origin, reason, held.first)
	}
}

func (d *Decoder) noteForm(form auditsiftv1.Form) { d.stream.forms |= FormsOf(form) }

// noteUse is called for each record, before the output is given it.
func (d *Decoder) noteUse() {
	d.barren = 0
	if d.stream.wasOfUse {
		return
	}
	d.stream.wasOfUse = true
	d.release(&d.stream.unrecognized, Unrecognized)
	d.release(&d.stream.malformed, Malformed)
}

// holdsBack reports whether it has kept a line from being counted yet.
func (s *streamFacts) holdsBack(reason string, line int64) bool {
	if reason != Unrecognized && reason != Malformed || !s.isFile || s.wasOfUse {
		return false
	}
	held := &s.unrecognized
	if reason == Malformed {
		held = &s.malformed
	}
	if held.count == 0 {
		held.first = line
	}
	held.count++
	return true
}

// endStream passes on what is left of the outermost stream.
func (d *Decoder) endStream() {
	d.abandonPartials()
	d.finishEntries()
	if d.stream.isOfKubernetes || d.stream.hasManifests || d.stream.unrecognized.count == 0 {
		d.release(&d.stream.malformed, Malformed)
	}
	switch {
	case d.stream.wasOfUse && !d.stream.hasManifests:
		d.out.Forms(d.origin.Source, d.stream.forms)
	case d.stream.wasOfUse:
	case d.stream.hasManifests:
		d.out.Skip(d.origin, Manifest, 0)
	case d.stream.unrecognized.count > 0:
		d.out.Skip(d.origin, NotALog, 0)
	}
}

var (
	htmlOpening = regexp.MustCompile(`^\s*(?i:<!doctype html|<html)`)
	// secretsFile is where collectors put Secrets.
	secretsFile = regexp.MustCompile(`[/!]secrets(?:/[^/]+(?:/[^/]+)?)?\.(?:yaml|yml|json)$`)
)

const sniffBytes = 1024

// decodeStream tells what a stream is by its first bytes.
func (d *Decoder) decodeStream(in *window) error {
	in.noteHeld = d.noteHeld
	in.skipPadding()
	switch head := bytes.Clone(in.peek(sniffBytes)); {
	case isMessagePack(head):
		// What a shipper encodes on its way here, users have as plain logs.
		if d.origin.Source != "" {
			d.noteForm(auditsiftv1.Form_FORM_OTHER)
		}
		d.messagePack(in)
	case isUnsupportedArchive(head):
		d.skip(UnsupportedArchive, 0)
	// A log can start with the remains of a crash.
	case isBinary(head) && !mentionsAudit(in.peek(readBytes)):
		d.skip(BinaryFile, 0)
	case htmlOpening.Match(head):
		d.skip(NotALog, 0)
	case collectionStamp.Match(head):
		d.collection(head)
	case isJUnit(head):
		d.junit(in)
	case usesCarriageReturns(head):
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
		lines := &window{content: carriageReturns{in}, line: in.line, noteHeld: d.noteHeld}
		d.textStream(lines, lines.peek(sniffBytes))
	default:
		d.textStream(in, head)
	}
	if d.err != nil {
		return d.err
	}
	return in.failure()
}

func (d *Decoder) textStream(in *window, head []byte) {
	if mentionsAudit(head) || bytes.Contains(head, []byte(`"apiVersion"`)) {
		d.stream.isOfKubernetes = true
	}
	if d.writer.pod == "" && isYAMLManifest(head) {
		d.yamlManifests(in)
	} else if d.writer.pod == "" && !bytes.Contains(head, []byte(`{"`)) || bytes.Contains(head, []byte(`""`)) {
		// A table can have hundreds of columns.
		if header, isTable := findTable(in.peek(tableHeadBytes(head))); isTable {
			d.csvRows(in, header)
			return
		}
	}
	d.records(in)
}

// tableHeadBytes looks further only if the first line is long, as a pipe may have no more yet.
func tableHeadBytes(head []byte) int {
	if len(head) == sniffBytes && bytes.Count(head, []byte("\n")) < 3 {
		return readBytes
	}
	return len(head)
}
