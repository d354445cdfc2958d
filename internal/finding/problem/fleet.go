package problem

import (
	"maps"
	"slices"
	"strings"

	"github.com/bits-and-blooms/bitset"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// A blind spot whose reason starts with one of these texts is only partial. A detector at its
// memory cap still finds steady loops, and a detector that cannot see one kind of request
// still judges the other kinds.
const (
	MemoryCapReason = "it reached its memory cap"
	OmissionReason  = "it cannot see"
)

// A fleetIndex gives each cluster a row number, so that a set of clusters is a set of bits.
// The first rows are the clusters with the labels that they have now. A cluster has a further
// row for each other set of labels that its findings have, as after an upgrade.
type fleetIndex struct {
	clusters []*auditsiftv1.Cluster
	// labels holds the labels of each row.
	labels []map[string]string
	// rowsOf holds the rows of each cluster, by the cluster's name.
	rowsOf map[string][]uint
	// judged holds, by detector, the rows of the clusters that the detector ran on.
	judged map[string]*bitset.BitSet
	// blind holds, by detector, the rows of the clusters in which the detector sees nothing.
	blind map[string]*bitset.BitSet
}

func newFleetIndex(clusters []*auditsiftv1.Cluster) *fleetIndex {
	fleet := &fleetIndex{
		clusters: clusters,
		rowsOf:   map[string][]uint{},
		judged:   map[string]*bitset.BitSet{},
		blind:    map[string]*bitset.BitSet{},
	}
	for _, cluster := range clusters {
		row := fleet.addRow(cluster.Name, cluster.Labels)
		for _, detector := range cluster.Detectors {
			addToSet(fleet.judged, detector, row)
		}
		for _, spot := range cluster.BlindSpots {
			if !strings.HasPrefix(spot.Reason, MemoryCapReason) && !strings.HasPrefix(spot.Reason, OmissionReason) {
				addToSet(fleet.blind, spot.Detector, row)
			}
		}
	}
	return fleet
}

func addToSet(sets map[string]*bitset.BitSet, key string, row uint) {
	if sets[key] == nil {
		sets[key] = new(bitset.BitSet)
	}
	sets[key].Set(row)
}

func (fleet *fleetIndex) addRow(cluster string, labels map[string]string) uint {
	row := uint(len(fleet.labels))
	fleet.labels = append(fleet.labels, labels)
	fleet.rowsOf[cluster] = append(fleet.rowsOf[cluster], row)
	return row
}

// currentRow returns the row with a cluster's current labels. A cluster that is known only from its findings has none.
func (fleet *fleetIndex) currentRow(cluster string) (row uint, found bool) {
	if rows := fleet.rowsOf[cluster]; len(rows) > 0 && rows[0] < uint(len(fleet.clusters)) {
		return rows[0], true
	}
	return 0, false
}

// cluster returns nil for a cluster that is known only from its findings.
func (fleet *fleetIndex) cluster(name string) *auditsiftv1.Cluster {
	if row, found := fleet.currentRow(name); found {
		return fleet.clusters[row]
	}
	return nil
}

// rowFor finds or adds the row of a finding. A third party's detector may leave labels
// out of a finding, and the row then takes those labels from the cluster.
func (fleet *fleetIndex) rowFor(f *auditsiftv1.Finding) uint {
	for _, row := range fleet.rowsOf[f.Cluster] {
		if hasAllLabels(fleet.labels[row], f.Labels) {
			return row
		}
	}
	labels := map[string]string{}
	if row, found := fleet.currentRow(f.Cluster); found {
		maps.Copy(labels, fleet.labels[row])
	}
	maps.Copy(labels, f.Labels)
	return fleet.addRow(f.Cluster, labels)
}

func hasAllLabels(labels, wanted map[string]string) bool {
	for key, value := range wanted {
		if labels[key] != value {
			return false
		}
	}
	return true
}

// A sample is the clusters that could have shown one problem, with one row for each cluster.
type sample struct {
	rows *bitset.BitSet
	// affected is the rows of the clusters that did show the problem.
	affected *bitset.BitSet
	// upgradedSince is set if the problem has ended and one of its clusters has been upgraded
	// since. The healthy clusters' versions are current ones, and so cannot be compared with
	// the older versions in the findings.
	upgradedSince bool
}

func (fleet *fleetIndex) sample(p Problem) sample {
	s := sample{rows: new(bitset.BitSet), affected: new(bitset.BitSet)}
	judged, blind := fleet.judged[p.Detector], fleet.blind[p.Detector]
	for i, cluster := range fleet.clusters {
		row := uint(i)
		if (judged == nil || judged.Test(row)) && (blind == nil || !blind.Test(row)) && wasReporting(cluster, p) {
			s.rows.Set(row)
		}
	}
	for _, f := range p.Findings {
		row := fleet.rowFor(f)
		if current, found := fleet.currentRow(f.Cluster); found && current != row {
			s.rows.Clear(current)
			if p.State == auditsiftv1.StateEnded && versionsDiffer(fleet.labels[current], fleet.labels[row]) {
				s.upgradedSince = true
			}
		}
		s.rows.Set(row)
		s.affected.Set(row)
	}
	return s
}

func versionsDiffer(a, b map[string]string) bool {
	return slices.ContainsFunc(finding.VersionLabels, func(key string) bool { return a[key] != b[key] })
}

// wasReporting reports whether a cluster's logs overlap the time of a problem.
func wasReporting(cluster *auditsiftv1.Cluster, p Problem) bool {
	return cluster.LastEvent != nil && cluster.LastEvent.Seconds >= p.FirstSeen.GetSeconds() &&
		(p.LastSeen == nil || cluster.FirstEvent.GetSeconds() <= p.LastSeen.Seconds)
}
