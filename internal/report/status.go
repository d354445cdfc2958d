package report

import (
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/prose"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Status adds how a server is doing.
func (t *Text) Status(status *auditsiftv1.Status, clusters []*auditsiftv1.Cluster) {
	rows := [][]string{{"Cluster", "Last event", "Last heard", "Requests", "Blind spots"}}
	for _, c := range clusters {
		heard := "-"
		if c.LastArrival != nil {
			heard = prose.Duration(max(0, status.Now.AsTime().Sub(c.LastArrival.AsTime())).Round(time.Second)) + " ago"
		}
		rows = append(rows, []string{c.Name, moment(c.LastEvent), heard, prose.Number(c.Input.GetRequests()), prose.Number(len(c.BlindSpots))})
	}
	t.tableOr(rows, "No cluster has sent any events yet. Send some with auditsift ship.")

	rows = [][]string{{"Sink", "Kind", "Delivered", "Pending", "Queued", "Held"}}
	for _, s := range status.Sinks {
		rows = append(rows, []string{s.Name, s.Kind, prose.Number(s.Delivered), prose.Number(s.Pending), prose.Number(s.Queued), prose.Number(s.Held)})
	}
	t.tableOr(rows, "No sink is configured, so nothing is filed.")
	if status.Hold {
		t.Paragraph("Hold is on: nothing is filed until auditsift problems file ID.")
	}
	for _, s := range status.Sinks {
		switch {
		case s.Remedy != "":
			t.Paragraph(prose.Line(fmt.Sprintf("%s is refused: %s.", s.Name, strings.TrimSuffix(s.Error, "."))) + "\n" + prose.Line(s.Remedy+" Delivery then resumes."))
		case s.Error != "":
			t.Paragraph(prose.Line(fmt.Sprintf("%s is failing, and will be tried again: %s", s.Name, s.Error)))
		}
	}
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
