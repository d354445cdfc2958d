package problem

import (
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// These start the reasons of blind spots that are only partial: a detector at its memory cap still
// finds steady loops, and one that cannot see a kind of request still judges the others.
const (
	MemoryCapReason = "it reached its memory cap"
	OmissionReason  = "it cannot see"
)

// A census numbers a fleet as rows, so that a set of clusters is a set of bits.
// The clusters' records come first. A cluster has a further row for each other
// set of labels that its findings have, as after an upgrade.
type census struct {
	clusters []*auditsiftv1.Cluster
	labels   []map[string]string
	// rowsOf is by the cluster's name.
	rowsOf map[string][]uint
	// judged is by detector: the rows that it lists, and those that it is blind in.
	judged, blind map[string]*bitset.BitSet
}

func newCensus(clusters []*auditsiftv1.Cluster) *census {
	c := &census{clusters: clusters, rowsOf: map[string][]uint{}, judged: map[string]*bitset.BitSet{}, blind: map[string]*bitset.BitSet{}}
	for _, cluster := range clusters {
		row := c.addRow(cluster.Name, cluster.Labels)
		for _, detector := range cluster.Detectors {
			mark(c.judged, detector, row)
		}
		for _, spot := range cluster.BlindSpots {
			if !strings.HasPrefix(spot.Reason, MemoryCapReason) && !strings.HasPrefix(spot.Reason, OmissionReason) {
				mark(c.blind, spot.Detector, row)
			}
		}
	}
	return c
}

func mark(sets map[string]*bitset.BitSet, key string, row uint) {
	if sets[key] == nil {
		sets[key] = new(bitset.BitSet)
	}
	sets[key].Set(row)
}

func (c *census) addRow(cluster string, labels map[string]string) uint {
	row := uint(len(c.labels))
	c.labels, c.rowsOf[cluster] = append(c.labels, labels), append(c.rowsOf[cluster], row)
	return row
}

// record returns the row of a cluster's record, if it has one.
func (c *census) record(cluster string) (row uint, found bool) {
	if rows := c.rowsOf[cluster]; len(rows) > 0 && rows[0] < uint(len(c.clusters)) {
		return rows[0], true
	}
	return 0, false
}

// cluster is nil for a name that has no record.
func (c *census) cluster(name string) *auditsiftv1.Cluster {
	if row, found := c.record(name); found {
		return c.clusters[row]
	}
	return nil
}

// rowFor finds or adds a finding's row. Labels that the finding leaves out, as a
// foreign detector's may, are its cluster's.
func (c *census) rowFor(f *auditsiftv1.Finding) uint {
	for _, row := range c.rowsOf[f.Cluster] {
		if includes(c.labels[row], f.Labels) {
			return row
		}
	}
	labels := map[string]string{}
	if row, found := c.record(f.Cluster); found {
		maps.Copy(labels, c.labels[row])
	}
	maps.Copy(labels, f.Labels)
	return c.addRow(f.Cluster, labels)
}

func includes(labels, some map[string]string) bool {
	for key, value := range some {
		if labels[key] != value {
			return false
		}
	}
	return true
}

// A sample is the clusters that could have shown one problem, a row for each.
type sample struct {
	rows, affected *bitset.BitSet
	// versionsMoved is set if the problem has ended and one of its clusters has been
	// upgraded since. The others' versions are today's, and cannot be set against
	// those of its findings.
	versionsMoved bool
}

func (c *census) sample(p Problem) sample {
	s := sample{rows: new(bitset.BitSet), affected: new(bitset.BitSet)}
	judged, blind := c.judged[p.Detector], c.blind[p.Detector]
	for i, cluster := range c.clusters {
		row := uint(i)
		if (judged == nil || judged.Test(row)) && (blind == nil || !blind.Test(row)) && wasReporting(cluster, p) {
			s.rows.Set(row)
		}
	}
	for _, f := range p.Findings {
		row := c.rowFor(f)
		if today, found := c.record(f.Cluster); found && today != row {
			s.rows.Clear(today)
			s.versionsMoved = s.versionsMoved || p.State == auditsiftv1.StateEnded &&
				slices.ContainsFunc(finding.VersionLabels, func(key string) bool { return c.labels[today][key] != c.labels[row][key] })
		}
		s.rows.Set(row)
		s.affected.Set(row)
	}
	return s
}

func wasReporting(cluster *auditsiftv1.Cluster, p Problem) bool {
	return cluster.LastEvent != nil && cluster.LastEvent.Seconds >= p.FirstSeen.GetSeconds() &&
		(p.LastSeen == nil || cluster.FirstEvent.GetSeconds() <= p.LastSeen.Seconds)
}
