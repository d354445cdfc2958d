package runner

import (
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/internal/engine"
)

// claim is one detector's hold on one shard.
type claim struct {
	engine.Configured
	key string
	// revision is the checkpoint key's, as this process last wrote it. epoch is
	// the first such revision, and names this claim's snapshots.
	revision, epoch uint64
	since           time.Time
	// snapshot is the committed snapshot's name.
	snapshot string
	// stored is the checkpoint as this process last wrote it.
	stored checkpoint
	// unannounced are new findings that the store does not know of yet.
	unannounced []announcement
	// covered is a position up to which no batch is left to judge, as of the last
	// audit. missed counts those that expired first.
	covered, coveredInStore, missed uint64
	missedAt                        time.Time
	// position is the last batch observed.
	position uint64
	// replayUntil is the last batch that an earlier state of the detector observed.
	replayUntil uint64
	clusters    map[string]*watched
	unsaved     bool
	// settled is set if a silent cluster has been settled since the snapshot.
	settled bool
}

// watched is a unit with what the service adds to it. Exported fields are saved.
type watched struct {
	*engine.Unit
	// Position and ArrivedAt are those of the cluster's last batch. Position is
	// its findings' revision, which a replay therefore repeats.
	Position  uint64    `json:"position"`
	ArrivedAt time.Time `json:"arrivedAt"`
	// EarlierPosition is the Position of a state that this one has replaced.
	EarlierPosition uint64 `json:"earlierPosition,omitempty"`
	// Closed is set if that batch was the end of a recording.
	Closed bool `json:"closed,omitempty"`
	// Continues is set if that batch said that the next is on its way.
	Continues bool `json:"continues,omitempty"`
	// Announced holds, by id, the component of each finding that may have been
	// published and not withdrawn.
	Announced map[string]string `json:"announced,omitempty"`
	// Templates holds, by id, the template of each of those that has one.
	Templates map[string]string `json:"templates,omitempty"`

	verdict     engine.Verdict
	unjudged    bool
	unpublished bool
	// hasNews is set while a new finding waits to be published.
	hasNews bool
	// published holds a hash of what was last sent of each finding.
	published map[string]uint64
}

// watch starts out unjudged, so that a new owner publishes whatever the last one
// committed and did not live to send.
func (c *claim) watch(cluster string) *watched {
	if c.clusters[cluster] == nil {
		c.clusters[cluster] = &watched{
			Unit: c.NewUnit(cluster), Announced: map[string]string{}, Templates: map[string]string{}, published: map[string]uint64{}, unjudged: true,
		}
	}
	return c.clusters[cluster]
}

// remember keeps what it takes to withdraw a finding.
func (w *watched) remember(announced announcement) {
	w.Announced[announced.ID] = announced.Component
	if announced.Template != "" {
		w.Templates[announced.ID] = announced.Template
	}
}

// revision never goes down, even if the cluster's batches expired before a replay.
func (w *watched) revision() uint64 { return max(w.Position, w.EarlierPosition) }

func (c *claim) resume(saved map[string]json.RawMessage) (err error) {
	for cluster, unit := range saved {
		err = errors.Join(err, json.Unmarshal(unit, c.watch(cluster)))
	}
	return err
}

// startOver keeps of an outdated state only what it takes to replace or withdraw
// its findings.
func (c *claim) startOver(saved map[string]json.RawMessage) error {
	for cluster, unit := range saved {
		var earlier struct {
			Position, EarlierPosition uint64
			Announced, Templates      map[string]string
		}
		if err := json.Unmarshal(unit, &earlier); err != nil {
			return err
		}
		c.watch(cluster).EarlierPosition, c.unsaved = max(earlier.Position, earlier.EarlierPosition), true
		maps.Copy(c.watch(cluster).Announced, earlier.Announced)
		maps.Copy(c.watch(cluster).Templates, earlier.Templates)
	}
	return nil
}

// isReplaying reports whether a verdict now would rest on less than those that
// are published, and might withdraw one that stands.
func (c *claim) isReplaying() bool { return c.position < c.replayUntil }

func (c *claim) observe(cluster string, next engine.Batch, position uint64, arrivedAt time.Time) {
	unit := c.watch(cluster)
	unit.Observe(next)
	unit.Position, unit.ArrivedAt, unit.Closed, unit.unjudged = position, arrivedAt, next.EndOfInput, true
	unit.Continues = next.Continues
	c.position, c.unsaved = position, true
}

// closedSilence leaves time for another API server's log to be shipped next.
const closedSilence = 30 * time.Second

func (c *claim) settleSilent(now time.Time) {
	for _, unit := range c.clusters {
		silence := now.Sub(unit.ArrivedAt)
		// Its sender has given up.
		if unit.Continues && silence > closedSilence {
			unit.Continues = false
		}
		if (silence > detectors.Disorder || unit.Closed && silence > closedSilence) && unit.Settle() {
			unit.unjudged, c.unsaved, c.settled = true, true, true
		}
	}
}

// judge brings the verdicts up to date, and reports whether a new finding waits to be published.
func (c *claim) judge() (hasNews bool) {
	for _, unit := range c.clusters {
		if unit.unjudged && !unit.Continues && !c.isReplaying() {
			c.judgeUnit(unit)
		}
		hasNews = hasNews || unit.hasNews
	}
	return hasNews
}

func (c *claim) judgeUnit(unit *watched) {
	unit.verdict, unit.unjudged, unit.unpublished = unit.Judge(), false, true
	for _, f := range unit.verdict.Findings {
		if _, known := unit.Announced[f.Id]; !known {
			news := announcement{f.Cluster, f.Id, f.Component, f.Template}
			unit.remember(news)
			c.unannounced = append(c.unannounced, news)
			unit.hasNews, c.unsaved = true, true
		}
	}
}
