package kube

import (
	"bytes"
	"strings"

	"github.com/auditsift/auditsift/detectors"
)

// LeaderAnnotation is the annotation that holds the leader record of a ConfigMap
// or an Endpoints object that is used as a lock.
const LeaderAnnotation = "control-plane.alpha.kubernetes.io/leader"

// Selectors of the requests of leader election, which are frequent by design.
var (
	// OnLock selects requests for a Lease. It also selects those for a ConfigMap or an
	// Endpoints object if the user agent, the name or the body shows that it is a lock.
	OnLock = detectors.Any(
		detectors.All(detectors.Resource.Is("leases"), detectors.APIGroup.Is("coordination.k8s.io")),
		detectors.All(detectors.Resource.Is("configmaps", "endpoints"), detectors.Any(
			detectors.UserAgent.Contains("leader-election"),
			detectors.Where(detectors.Name.JQ()+` | test("(^|[-._])((lock|leader|election|leaderelection)($|[-._])|lease$)")`, isNamedAsLock),
			WritesLeaderRecord,
		)),
	)
	// MayRenewLock selects an update of an Endpoints object that was logged without its
	// body. Little but leader election keeps updating one, but the log cannot prove it.
	MayRenewLock = detectors.All(
		detectors.Verb.Is("update"),
		detectors.Resource.Is("endpoints"),
		detectors.Where(".requestObject == null", func(r *detectors.Request) bool { return len(r.RequestBody) == 0 }),
	)
	// WritesLeaderRecord selects a request whose body holds [LeaderAnnotation].
	WritesLeaderRecord = detectors.Where(`.requestObject | tojson | contains("`+LeaderAnnotation+`")`, func(r *detectors.Request) bool {
		return bytes.Contains(r.RequestBody, []byte(LeaderAnnotation))
	})
)

// isNamedAsLock reports whether the object's name has a word such as "leader", or ends in the word "lease".
func isNamedAsLock(r *detectors.Request) bool {
	rest := r.Name
	for {
		end := strings.IndexAny(rest, "-._")
		if end < 0 {
			return rest == "lease" || isLockWord(rest)
		}
		if isLockWord(rest[:end]) {
			return true
		}
		rest = rest[end+1:]
	}
}

func isLockWord(word string) bool {
	return word == "lock" || word == "leader" || word == "election" || word == "leaderelection"
}
