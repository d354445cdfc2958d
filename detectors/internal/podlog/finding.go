package podlog

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/loops"
	"github.com/auditsift/auditsift/internal/audit/logline"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// finding takes all the messages that were counted, for the reproduce command to tell its own from them.
func (r Rule) finding(verdict Verdict, counted map[uint64]*Message) *detectors.Finding {
	const mostListed, mostQuoted = 20, 3
	verdict.Faults = verdict.Faults[:min(len(verdict.Faults), mostListed)]
	busiest := verdict.Faults[0]
	f := &detectors.Finding{Component: busiest.Component, Template: busiest.Template, Unit: finding.LogLineUnit}
	var all loops.Histogram
	var marks []mark
	for i, fault := range verdict.Faults {
		f.Count += fault.Count
		f.Undercounted = f.Undercounted || fault.Lossy
		all.AddHistogram(&fault.Timeline)
		marks = append(marks, r.markOf(fault, verdict.Faults, counted))
		if target := fault.Latest().Target(); target != nil {
			target.Count = fault.Count
			f.Targets = append(f.Targets, target)
		}
		if i < mostQuoted {
			f.Evidence = append(f.Evidence, fault.evidence()...)
		}
	}
	slices.SortStableFunc(f.Evidence, func(a, b *auditsiftv1.Evidence) int { return a.Time.AsTime().Compare(b.Time.AsTime()) })
	loops.SetTimes(f, &all)
	f.Reproduce = reproduceCommand(marks)
	f.ExplainedBy = busiest.Latest().Causes(r.Detector)
	r.Describe(f, verdict)
	return f
}

func (m *Message) evidence() (evidence []*auditsiftv1.Evidence) {
	const longest = 1500
	for _, s := range []*sample{m.First, m.Last}[:min(2, m.Count)] {
		evidence = append(evidence, &auditsiftv1.Evidence{
			Time:   loops.Timestamp(s.Time),
			Source: s.Source,
			Line:   s.Line,
			Text:   text.Clip(s.Text, longest),
		})
	}
	return evidence
}

// plainWord needs no quoting in a shell or in awk, and no log escapes it.
var plainWord = regexp.MustCompile(`^[\w .,:()/@-]+$`)

func (r Rule) wordsOf(m *Message) []string {
	words := logline.Literals(m.Last.Template)
	if r.Words != nil {
		words = r.Words(m)
	}
	words = slices.DeleteFunc(words, func(word string) bool { return !plainWord.MatchString(word) })
	if len(words) == 0 {
		return nil
	}
	// The command looks at one line at a time, and an entry can have its error on a later one.
	for line := range strings.Lines(m.Last.Text) {
		if strings.Contains(line, words[0]) && strings.Contains(m.Last.Text, "=<\n") {
			return slices.DeleteFunc(words, func(word string) bool { return !strings.Contains(line, word) })
		}
	}
	return words
}

// mark picks out a message's lines: they hold all of its words, and none of those of its lookalikes.
type mark struct{ words, without []string }

func (r Rule) markOf(m *Message, reported []*Message, counted map[uint64]*Message) mark {
	const mostLookalikes = 8
	own := mark{words: r.wordsOf(m)}
	for _, other := range counted {
		if slices.ContainsFunc(own.words, func(word string) bool { return !strings.Contains(other.Last.Text, word) }) || slices.Contains(reported, other) {
			continue
		}
		words := r.wordsOf(other)
		if index := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(m.First.Text+"\n"+m.Last.Text, word) }); index >= 0 {
			own.without = append(own.without, words[index])
		}
	}
	slices.Sort(own.without)
	own.without = slices.Compact(own.without)
	own.without = own.without[:min(len(own.without), mostLookalikes)]
	return own
}

// reproduceCommand prints the lines that have any one of the marks. It is empty if a mark has no words.
func reproduceCommand(marks []mark) string {
	if slices.ContainsFunc(marks, func(m mark) bool { return len(m.words) == 0 }) {
		return ""
	}
	if len(marks) == 1 && len(marks[0].without) == 0 {
		return "grep -aF -e '" + strings.Join(marks[0].words, "' | grep -aF -e '") + "'"
	}
	var clauses []string
	for _, m := range marks {
		wanted := `index($0, "` + strings.Join(m.words, `") && index($0, "`)
		clauses = append(clauses, strings.Join(append([]string{wanted}, m.without...), `") && !index($0, "`)+`")`)
	}
	return "awk '" + strings.Join(clauses, " ||\n  ") + "'"
}

// Pace words how often a message came: "2,288 lines in 49 min, about 47 a minute".
func Pace(f *detectors.Finding) string {
	span := f.LastSeen.AsTime().Sub(f.FirstSeen.AsTime())
	phrase := text.Count(f.Count, "line")
	if span < time.Minute {
		return phrase
	}
	phrase += " in " + text.Duration(span)
	if perMinute := int64(float64(f.Count)/span.Minutes() + 0.5); perMinute >= 2 {
		phrase += ", about " + text.Number(perMinute) + " a minute"
	}
	return phrase
}

// Quote returns the line of a message that says most, short enough for a sentence. That is
// the first, but for a traceback of Python's and for an error that klog puts below its entry.
func Quote(message string) string {
	const longest = 300
	line, _, _ := strings.Cut(message, "\n")
	if strings.HasPrefix(line, "Traceback (most recent") {
		line = message[strings.LastIndexByte(message, '\n')+1:]
	} else if strings.HasSuffix(line, "=<") {
		line = strings.Join(strings.Fields(message), " ")
	}
	return text.Clip(strings.TrimSpace(line), longest)
}

// Gist shortens a template for a title.
func Gist(template string) string {
	const longest = 80
	if len(template) <= longest {
		return template
	}
	clipped := strings.TrimSuffix(text.Clip(template, longest), "…")
	if end := strings.LastIndexByte(clipped, ' '); end > longest/2 {
		clipped = clipped[:end]
	}
	return clipped + "…"
}
