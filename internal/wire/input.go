package wire

import auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"

// AddInput adds more's counts to total.
func AddInput(total, more *auditsiftv1.Input) {
	total.Events += more.GetEvents()
	total.Requests += more.GetRequests()
	total.LogLines += more.GetLogLines()
	total.Objects += more.GetObjects()
	total.UnstoredLogLines += more.GetUnstoredLogLines()
	const mostReasons = 32
	for reason, count := range more.GetSkipped() {
		if total.Skipped == nil {
			total.Skipped = map[string]int64{}
		}
		if _, known := total.Skipped[reason]; !known && (len(total.Skipped) >= mostReasons || len(reason) > 63) {
			reason = "other"
		}
		total.Skipped[reason] += count
	}
}
