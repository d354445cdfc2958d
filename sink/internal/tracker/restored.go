package tracker

import (
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/finding"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// Restored prepares a finding from a backup for a store whose positions start again. It sets
// the finding's revision and sequence to zero, so that any new revision replaces it.
func Restored(id string, value []byte) ([]byte, error) {
	known, err := decodeTracked(value)
	if err != nil {
		return nil, err
	}
	finding.Identify(known.finding, known.finding.Cluster, known.finding.Detector)
	if known.finding.Id != id {
		return nil, errors.New("it is not the finding that its key names")
	}
	known.finding.Revision, known.sequence = 0, 0
	return known.encode(), nil
}

// current returns the finding as it stands now. No detector remembers a restored finding, so
// none will end it. Such a finding is returned as ended once its cluster has run for an hour
// without it.
func (t tracked) current(clusters map[string]*auditsiftv1.Cluster) *auditsiftv1.Finding {
	if t.sequence != 0 || t.finding.State != auditsiftv1.StateActive {
		return t.finding
	}
	cluster := clusters[subject.Escape(t.finding.Cluster)]
	quietSince := max(cluster.GetFirstEvent().GetSeconds(), t.finding.LastSeen.GetSeconds())
	if cluster.GetLastEvent().GetSeconds()-quietSince <= int64(time.Hour/time.Second) {
		return t.finding
	}
	ended := proto.CloneOf(t.finding)
	ended.State = auditsiftv1.StateEnded
	return ended
}
