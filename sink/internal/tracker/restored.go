package tracker

import (
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// Restored turns a stored finding into one for a store whose positions start
// again, where any new revision must replace it.
func Restored(id string, value []byte) ([]byte, error) {
	known, err := decodeTracked(value)
	if err != nil {
		return nil, err
	}
	if finding.Identify(known.finding, known.finding.Cluster, known.finding.Detector); known.finding.Id != id {
		return nil, errors.New("it is not the finding that its key names")
	}
	known.finding.Revision, known.sequence = 0, 0
	return known.encode(), nil
}

// asOf ends a restored finding once its cluster has run for an hour without it,
// since no detector remembers it to do so.
func (t tracked) asOf(clusters map[string]*auditsiftv1.Cluster) *auditsiftv1.Finding {
	if t.sequence != 0 || t.finding.State != auditsiftv1.StateActive {
		return t.finding
	}
	cluster := clusters[subject.Escape(t.finding.Cluster)]
	if cluster.GetLastEvent().GetSeconds()-max(cluster.GetFirstEvent().GetSeconds(), t.finding.LastSeen.GetSeconds()) <= int64(time.Hour/time.Second) {
		return t.finding
	}
	ended := proto.CloneOf(t.finding)
	ended.State = auditsiftv1.StateEnded
	return ended
}
