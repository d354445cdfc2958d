package wire

import auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"

// These bound the reasons for skipped records, which any publisher can make up.
const (
	maxSkipReasons     = 32
	maxSkipReasonBytes = 63
)

// AddInput adds the counts of more to total. A new reason for skipping is counted as
// "other" if it is too long, or if total already has too many reasons.
func AddInput(total, more *auditsiftv1.Input) {
	total.Events += more.GetEvents()
	total.Requests += more.GetRequests()
	total.LogLines += more.GetLogLines()
	total.Objects += more.GetObjects()
	total.UnstoredLogLines += more.GetUnstoredLogLines()
	for reason, count := range more.GetSkipped() {
		if total.Skipped == nil {
			total.Skipped = map[string]int64{}
		}
		_, known := total.Skipped[reason]
		if !known && (len(total.Skipped) >= maxSkipReasons || len(reason) > maxSkipReasonBytes) {
			reason = "other"
		}
		total.Skipped[reason] += count
	}
}
