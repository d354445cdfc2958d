package sink_test

import (
	"net/http"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// forget asks the API to forget a detector, and returns the answer's status.
func (f *fleet) forget(detector string) int {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodDelete, f.URL+"/v1/detectors/"+detector, nil)
	expect.OK(f.t, err)
	response, err := http.DefaultClient.Do(request)
	expect.OK(f.t, err)
	response.Body.Close()
	return response.StatusCode
}

func TestForgettingADetectorWithdrawsItsHiddenFindings(t *testing.T) {
	const plain = `{"component":"y","severity":"warning","title":"t"}`
	const explainedByCause = `{"component":"y","severity":"warning","title":"t","explainedBy":[{"detector":"cause","component":"z"}]}`
	const explainsOld = `{"component":"z","severity":"warning","title":"t","explains":[{"detector":"old","component":"y"}]}`
	type published struct{ cluster, detector, payload string }
	for name, findings := range map[string][]published{
		"another detector explains it":    {{"a", "old", plain}, {"a", "cause", explainsOld}},
		"it names its own cause":          {{"a", "old", explainedByCause}, {"a", "cause", `{"component":"z","severity":"warning","title":"t"}`}},
		"the same detector explains it":   {{"a", "old", plain}, {"a", "old", explainsOld}},
		"it is visible in other clusters": {{"a", "old", plain}, {"b", "old", plain}, {"a", "cause", explainsOld}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			for _, each := range findings {
				f.publishRaw(each.cluster, each.detector, each.payload)
			}
			f.publishRaw("a", "first-marker", plain)
			f.awaitMention("first-marker")
			expect.Equal(t, "status", f.forget("old"), http.StatusOK)

			// With its cause gone, a finding that was left behind would come into view.
			f.publishRaw("a", "cause", `{"component":"z","state":"withdrawn"}`)
			f.publishRaw("a", "second-marker", plain)
			f.awaitMention("second-marker")
			expect.Lacks(t, f.problemsJSON(), `"detector":"old"`)
			expect.Equal(t, "status of a second request", f.forget("old"), http.StatusNotFound)
		})
	}
}

func TestForgettingADetectorRemovesOnlyItsOwnState(t *testing.T) {
	f := start(t)
	store := f.broker.Bus
	for _, key := range []string{"old.0", "old.1", "older.0"} {
		_, err := store.Checkpoints.Put(t.Context(), key, []byte("{}"))
		expect.OK(t, err)
	}
	for _, name := range []string{"old.0.a", "older.0.a", "orphan.0.a"} {
		_, err := store.Snapshots.PutString(t.Context(), name, "state")
		expect.OK(t, err)
	}
	expect.Equal(t, "status", f.forget("old"), http.StatusOK)
	expect.Equal(t, "status with only a snapshot", f.forget("orphan"), http.StatusOK)

	checkpoints, err := store.Checkpoints.Keys(t.Context())
	expect.OK(t, err)
	snapshots, err := store.Snapshots.List(t.Context())
	expect.OK(t, err)
	left := checkpoints
	for _, snapshot := range snapshots {
		left = append(left, snapshot.Name)
	}
	expect.Equal(t, "what is left", left, []string{"older.0", "older.0.a"})
}
