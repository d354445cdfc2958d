package decode

import auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"

// Forms is a set of [auditsiftv1.Form] values, with one bit for each. A form is a way in which
// records are written down, and tells a finding's reproduce command how to read the file.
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

// FormsOf returns the set that holds only the given form.
func FormsOf(form auditsiftv1.Form) Forms { return 1 << form }

// streamState is what the decoder has learnt of the outermost stream so far.
type streamState struct {
	forms Forms
	// isFile is set if the stream is a named file, which is skipped as a whole if it holds no log.
	isFile bool
	// hasOutput is set once the stream has given an event or has described its cluster.
	hasOutput    bool
	hasManifests bool
	// looksLikeKubernetes is set if the stream shows signs of an audit record or a manifest.
	// Its malformed lines are then reported even if it gives no event.
	looksLikeKubernetes     bool
	unrecognized, malformed deferredSkips
}

// noteForm records a form in which the stream's records are written.
func (d *Decoder) noteForm(form auditsiftv1.Form) { d.stream.forms |= FormsOf(form) }

// noteRecord records that the stream is a log. It must be called before the Output receives each record.
func (d *Decoder) noteRecord() {
	d.skippedInARow = 0
	if d.stream.hasOutput {
		return
	}
	d.stream.hasOutput = true
	d.reportDeferred(&d.stream.unrecognized, Unrecognized)
	d.reportDeferred(&d.stream.malformed, Malformed)
}

// endStream emits whatever is still open at the end of the outermost stream, and reports on the stream as a whole.
func (d *Decoder) endStream() {
	d.abandonPartials()
	d.finishEntries()
	if d.stream.looksLikeKubernetes || d.stream.hasManifests || d.stream.unrecognized.count == 0 {
		d.reportDeferred(&d.stream.malformed, Malformed)
	}
	switch {
	case d.stream.hasOutput && !d.stream.hasManifests:
		d.out.Forms(d.origin.Source, d.stream.forms)
	case d.stream.hasOutput:
		// The forms of a stream with manifests are not reported.
	case d.stream.hasManifests:
		d.out.Skip(d.origin, Manifest, 0)
	case d.stream.unrecognized.count > 0:
		d.out.Skip(d.origin, NotALog, 0)
	}
}
