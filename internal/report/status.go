package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Status adds how a server is doing.
func (t *Text) Status(status *auditsiftv1.Status, clusters []*auditsiftv1.Cluster) {
	t.add(t.styled(bold, verdict(status)))
	rows := [][]string{{"Cluster", "Last event", "Last heard", "Requests", "Blind spots"}}
	for _, c := range clusters {
		heard := "-"
		if c.LastArrival != nil {
			heard = text.Duration(max(0, status.Now.AsTime().Sub(c.LastArrival.AsTime())).Round(time.Second)) + " ago"
		}
		if slices.Contains(status.SilentClusters, c.Name) {
			heard += ", silent"
		}
		rows = append(rows, []string{c.Name, moment(c.LastEvent), heard, text.Number(c.Input.GetRequests()), text.Number(len(c.BlindSpots))})
	}
	t.tableOr(rows, "No cluster has sent any events yet. Send some with auditsift ship.")

	rows = [][]string{{"Detector", "Lag", "Missed batches"}}
	for _, d := range status.Detectors {
		rows = append(rows, []string{d.Name, text.Number(d.LagSeconds) + " s", text.Number(d.MissedBatches)})
	}
	t.tableOr(rows, cmp.Or(status.Error, "No detector has run yet."))

	rows = [][]string{{"Dropped", "Count"}}
	for _, reason := range slices.Sorted(maps.Keys(status.Dropped)) {
		rows = append(rows, []string{reason, text.Number(status.Dropped[reason])})
	}
	t.tableOr(rows, "Nothing was dropped.")
	if status.StoreLimit > 0 {
		t.Paragraph(fmt.Sprintf("The events take %s MiB of %s MiB.", text.Number(status.StoreBytes>>20), text.Number(status.StoreLimit>>20)))
	}

	rows = [][]string{{"Sink", "Kind", "Delivered", "Pending", "Queued", "Held"}}
	for _, s := range status.Sinks {
		rows = append(rows, []string{s.Name, s.Kind, text.Number(s.Delivered), text.Number(s.Pending), text.Number(s.Queued), text.Number(s.Held)})
	}
	t.tableOr(rows, "No sink is configured, so nothing is filed.")
	if status.Hold {
		t.Paragraph("Hold is on: nothing is filed until auditsift problems file ID.")
	}
	for _, s := range status.Sinks {
		switch {
		case s.Remedy != "":
			t.Paragraph(text.Line(fmt.Sprintf("%s is refused: %s.", s.Name, strings.TrimSuffix(s.Error, "."))) + "\n" + text.Line(s.Remedy+" Delivery then resumes."))
		case s.Error != "":
			t.Paragraph(text.Line(fmt.Sprintf("%s is failing, and will be tried again: %s", s.Name, s.Error)))
		}
	}
}

// verdict answers "is it working?" in a line.
func verdict(status *auditsiftv1.Status) string {
	const longestLag = 5 * 60
	var behind, gapped, failing int
	for _, d := range status.Detectors {
		if behind += int(min(1, d.LagSeconds/longestLag)); d.MissedRecently {
			gapped++
		}
	}
	for _, s := range status.Sinks {
		failing += min(1, len(s.Error))
	}
	var troubles []string
	note := func(count int, noun, state string) {
		if count > 0 {
			troubles = append(troubles, text.Count(count, noun)+" "+state)
		}
	}
	note(min(1, len(status.Error)), "broker", "not answering")
	note(len(status.SilentClusters), "cluster", "silent")
	note(behind, "detector", "behind")
	note(gapped, "detector", "with a gap")
	note(failing, "sink", "failing")
	switch {
	case troubles != nil:
		return "Needs attention: " + text.List(troubles, len(troubles)) + "."
	case len(status.Detectors) == 0:
		return "Needs attention: no detector has run."
	}
	return "Working."
}

// Mutes adds a row for each.
func (t *Text) Mutes(mutes []*auditsiftv1.Mute) {
	rows := [][]string{{"Mute", "Until", "Matches", "Reason"}}
	for _, m := range mutes {
		matchers := map[string]string{"problem": m.Problem, "detector": m.Detector, "component": m.Component, "cluster": m.Cluster}
		maps.DeleteFunc(matchers, func(_, value string) bool { return value == "" })
		rows = append(rows, []string{m.Id, moment(m.Expires), labelText(matchers, "", ""), m.Reason})
	}
	t.tableOr(rows, "Nothing is muted.")
}

func (t *Text) tableOr(rows [][]string, ifEmpty string) {
	if len(rows) > 1 {
		t.Table(rows)
	} else {
		t.Paragraph(ifEmpty)
	}
}
