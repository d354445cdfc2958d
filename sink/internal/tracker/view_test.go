package tracker_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/sink/internal/tracker"
)

func TestFleetHasEveryChangeFromBeforeTheCall(t *testing.T) {
	view := new(tracker.View)
	var writers sync.WaitGroup
	for writer := range 8 {
		writers.Go(func() {
			for i := range 30 {
				name := fmt.Sprint(writer, "-", i)
				err := view.ApplyCluster(name, fmt.Appendf(nil, `{"name":%q}`, name), 0)
				if err != nil || !slices.ContainsFunc(view.Fleet().Clusters, func(c *auditsiftv1.Cluster) bool { return c.Name == name }) {
					t.Errorf("%s is missing (%v)", name, err)
				}
			}
		})
	}
	writers.Wait()
	unchanged := view.Fleet()
	expect.Equal(t, "is the same while nothing changes", view.Fleet() == unchanged, true)
}
