package engine

import (
	"cmp"
	"maps"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/wire"
)

// updateLabels takes over a batch's labels, and remembers the version that an upgrade replaces.
// It must be called before the batch moves the clock.
//
// A new version is an upgrade unless it is a correction, which holds for the past too. A
// correction is the first version to be given where one was only inferred, or a version
// that comes at the end of a recording which has no new events.
func (s *DetectorState) updateLabels(batch Batch) {
	isResend := batch.EndOfInput && len(batch.Events) == 0
	canBeUpgrade := len(s.Clock) > 0 && !isResend
	for _, key := range finding.VersionLabels {
		from, to := s.GivenLabels[key], batch.Labels[key]
		if from == "" && to == "" {
			from, to = s.InferredLabels[key], batch.InferredLabels[key]
		}
		hasChanged := from != "" && to != "" && to != from
		if canBeUpgrade && hasChanged && wire.ValidLabel(key, to) {
			s.PastVersions[key] = s.PastVersions[key].withChange(from, to, s.Clock.now())
		}
	}
	wire.MergeLabels(s.GivenLabels, batch.Labels)
	wire.MergeLabels(s.InferredLabels, batch.InferredLabels)
}

// labels returns a copy of the cluster's current labels.
func (s *DetectorState) labels() map[string]string {
	labels := maps.Clone(s.InferredLabels)
	maps.Copy(labels, s.GivenLabels)
	return labels
}

func (s *DetectorState) distribution() string {
	return cmp.Or(s.GivenLabels["distribution"], s.InferredLabels["distribution"])
}

// labelsAt returns the cluster's labels with the versions that it had at a time, so that an
// upgrade which cures a fault is not blamed for it. With a nil time, they are the current ones.
func (s *DetectorState) labelsAt(when *timestamppb.Timestamp) map[string]string {
	labels := s.labels()
	if when == nil {
		return labels
	}
	for key, past := range s.PastVersions {
		if value, found := past.at(when.AsTime().UnixMicro()); found {
			labels[key] = value
		}
	}
	return labels
}
