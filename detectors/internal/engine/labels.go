package engine

import (
	"cmp"
	"maps"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/wire"
)

// relabel must come before the batch moves the clock. A new version is an upgrade
// unless it is a correction, which holds for the past too: the first to be given
// where one was inferred, or one that ends a recording with nothing new in it.
func (u *Unit) relabel(next Batch) {
	isResend := next.EndOfInput && len(next.Events) == 0
	for _, key := range finding.VersionLabels {
		from, to := u.Given[key], next.Labels[key]
		if from == "" && to == "" {
			from, to = u.Inferred[key], next.InferredLabels[key]
		}
		if from != "" && cmp.Or(to, from) != from && wire.ValidLabel(key, to) && len(u.Clock) > 0 && !isResend {
			u.PastVersions[key] = u.PastVersions[key].changed(from, to, u.Clock.now())
		}
	}
	wire.MergeLabels(u.Given, next.Labels)
	wire.MergeLabels(u.Inferred, next.InferredLabels)
}

func (u *Unit) labels() map[string]string {
	labels := maps.Clone(u.Inferred)
	maps.Copy(labels, u.Given)
	return labels
}

// labelsAt has the versions of that time, so that an upgrade which cures a fault
// is not blamed for it. With no time, they are today's.
func (u *Unit) labelsAt(when *timestamppb.Timestamp) map[string]string {
	labels := u.labels()
	for key, past := range u.PastVersions {
		if value, found := past.at(when.AsTime().UnixMicro()); found && when != nil {
			labels[key] = value
		}
	}
	return labels
}
