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

// Status adds a server's health: a headline, and then its clusters, detectors, store and sinks.
func (t *Text) Status(status *auditsiftv1.Status, clusters []*auditsiftv1.Cluster) {
	t.add(t.styled(bold, statusHeadline(status)))
	t.clusterStatus(status, clusters)
	t.detectorStatus(status)
	t.storeStatus(status)
	t.sinkStatus(status)
}

func (t *Text) clusterStatus(status *auditsiftv1.Status, clusters []*auditsiftv1.Cluster) {
	rows := [][]string{{"Cluster", "Last event", "Last heard", "Requests", "Blind spots"}}
	for _, c := range clusters {
		heard := "-"
		if c.LastArrival != nil {
			silence := max(0, status.Now.AsTime().Sub(c.LastArrival.AsTime()))
			heard = text.Duration(silence.Round(time.Second)) + " ago"
		}
		if slices.Contains(status.SilentClusters, c.Name) {
			heard += ", silent"
		}
		rows = append(rows, []string{c.Name, timeText(c.LastEvent), heard, text.Number(c.Input.GetRequests()), text.Number(len(c.BlindSpots))})
	}
	t.tableOr(rows, "No cluster has sent any events yet. Send some with auditsift ship.")
}

func (t *Text) detectorStatus(status *auditsiftv1.Status) {
	rows := [][]string{{"Detector", "Lag", "Missed batches"}}
	for _, d := range status.Detectors {
		rows = append(rows, []string{d.Name, text.Number(d.LagSeconds) + " s", text.Number(d.MissedBatches)})
	}
	t.tableOr(rows, cmp.Or(status.Error, "No detector has run yet."))
}

func (t *Text) storeStatus(status *auditsiftv1.Status) {
	rows := [][]string{{"Dropped", "Count"}}
	for _, reason := range slices.Sorted(maps.Keys(status.Dropped)) {
		rows = append(rows, []string{reason, text.Number(status.Dropped[reason])})
	}
	t.tableOr(rows, "Nothing was dropped.")
	if status.StoreLimit > 0 {
		t.Paragraph(fmt.Sprintf("The events take %s MiB of %s MiB.", text.Number(status.StoreBytes>>20), text.Number(status.StoreLimit>>20)))
	}
}

func (t *Text) sinkStatus(status *auditsiftv1.Status) {
	rows := [][]string{{"Sink", "Kind", "Delivered", "Pending", "Queued", "Held"}}
	for _, s := range status.Sinks {
		row := []string{s.Name, s.Kind, text.Number(s.Delivered), text.Number(s.Pending), text.Number(s.Queued), text.Number(s.Held)}
		rows = append(rows, row)
	}
	t.tableOr(rows, "No sink is configured, so nothing is filed.")
	if status.Hold {
		t.Paragraph("Hold is on: nothing is filed until auditsift problems file ID.")
	}
	for _, s := range status.Sinks {
		switch {
		case s.Remedy != "":
			refusal := fmt.Sprintf("%s is refused: %s.", s.Name, strings.TrimSuffix(s.Error, "."))
			t.Paragraph(text.SafeLine(refusal) + "\n" + text.SafeLine(s.Remedy+" Delivery then resumes."))
		case s.Error != "":
			t.Paragraph(text.SafeLine(fmt.Sprintf("%s is failing, and will be tried again: %s", s.Name, s.Error)))
		}
	}
}

// statusHeadline says in one line whether the server is working.
func statusHeadline(status *auditsiftv1.Status) string {
	const behindAtSeconds = 5 * 60
	var behind, gapped, failing int
	for _, d := range status.Detectors {
		if d.LagSeconds >= behindAtSeconds {
			behind++
		}
		if d.MissedRecently {
			gapped++
		}
	}
	for _, s := range status.Sinks {
		if s.Error != "" {
			failing++
		}
	}
	var troubles []string
	note := func(count int, noun, state string) {
		if count > 0 {
			troubles = append(troubles, text.Count(count, noun)+" "+state)
		}
	}
	if status.Error != "" {
		note(1, "broker", "not answering")
	}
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

// Mutes adds a row for each mute.
func (t *Text) Mutes(mutes []*auditsiftv1.Mute) {
	rows := [][]string{{"Mute", "Until", "Matches", "Reason"}}
	for _, m := range mutes {
		matchers := map[string]string{"problem": m.Problem, "detector": m.Detector, "component": m.Component, "cluster": m.Cluster}
		maps.DeleteFunc(matchers, func(_, value string) bool { return value == "" })
		rows = append(rows, []string{m.Id, timeText(m.Expires), labelText(matchers), m.Reason})
	}
	t.tableOr(rows, "Nothing is muted.")
}

// tableOr adds a table, or the paragraph ifEmpty if the table has only its header.
func (t *Text) tableOr(rows [][]string, ifEmpty string) {
	if len(rows) > 1 {
		t.Table(rows)
	} else {
		t.Paragraph(ifEmpty)
	}
}
