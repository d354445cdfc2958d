package bootstrapremoval

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/podlog"
)

// kind is what a record shows. The "marker" is the ConfigMap kube-system/bootstrap, in
// which the installer records that bootstrap is complete.
type kind string

const (
	// underWay is a record which says that bootstrap has not finished.
	underWay kind = "under-way"
	// markerAbsent is a 404 for the ConfigMap, which is also what an old cluster
	// gives after somebody has deleted it.
	markerAbsent kind = "marker-absent"
	// markerPresent is a request on the ConfigMap that succeeded and was logged without its content.
	markerPresent kind = "marker-present"
	// finishing is the act that ends bootstrap, and finished is any later sign that it has ended.
	finishing kind = "finishing"
	finished  kind = "finished"

	// memberList is a list of etcd's members, and memberRemoved is the removal of one.
	memberList    kind = "member-list"
	memberRemoved kind = "member-removed"
	// machineHeld is the operator keeping a machine's deletion hook. machineRemoved is
	// the release of that hook, or the deletion of the Machine.
	machineHeld    kind = "machine-held"
	machineRemoved kind = "machine-removed"
)

// bootstrapMember is the temporary etcd member that leaves when bootstrap ends.
const bootstrapMember = "etcd-bootstrap"

// fact is what one record says.
type fact struct {
	Kind kind `json:"kind"`
	// Name is the name of a machine or a member. For a member list, it is all the names, separated by spaces.
	Name string `json:"name,omitempty"`
	// By is the component that deleted a machine.
	By string `json:"by,omitempty"`
}

type note = detectors.Note[fact]

// phrases are the wordings of each kind of record. The first that matches counts, and its group, if any, captures the name.
var phrases = []struct {
	kind    kind
	pattern *regexp.Regexp
}{
	{underWay, regexp.MustCompile(`(?i)bootstrap(?:ping)? (?:is|has) (?:not (?:yet )?(?:finished|completed?)|still (?:in progress|running))|` +
		`^Waiting up to .* for bootstrapping to complete|bootstrap considered incomplete because (?:the kube-system/bootstrap|status)`)},
	{finishing, regexp.MustCompile(`(?i)(?:^|' )(?:removing|(?:successfully )?removed) (?:the )?(?:etcd-)?bootstrap member`)},
	{finished, regexp.MustCompile(`(?i)^(?:cluster-)?bootstrap(?:ping)? (?:status:|is|has) (?:finished|completed?)\b|` +
		`^Install complete!|now safe to remove the bootstrap resources|bootstrap member is (?:already )?removed`)},
	{machineHeld, regexp.MustCompile(`skip removing the deletion hook from machine ([\w.-]+)`)},
	{machineRemoved, regexp.MustCompile(`removed the deletion hook from machine ([\w.-]+)`)},
	{memberRemoved, regexp.MustCompile(`successfully removed member:? (?:\[ url: \S+, name: ([\w.-]+)|"?([\w.-]+))`)},
}

var memberName = regexp.MustCompile(`\bname: ?"([^"\s]+)"`)

// noteFromText reads a fact from a log line or an Event of the etcd operator or the installer.
func noteFromText(event *detectors.Event) (note, bool) {
	text := podlog.MessageContaining(event, "ootstrap", "member", "deletion hook", "Install complete")
	if _, list, ok := strings.Cut(text, "current members ["); ok {
		var names []string
		for _, match := range memberName.FindAllStringSubmatch(list, -1) {
			names = append(names, match[1])
		}
		slices.Sort(names)
		found := fact{Kind: memberList, Name: strings.Join(names, " ")}
		return note{Fact: found, Text: text, Words: []string{"current members"}}, len(names) > 0
	}
	if text == "" {
		return note{}, false
	}
	for _, phrase := range phrases {
		if match := phrase.pattern.FindStringSubmatch(text); match != nil {
			found := fact{Kind: phrase.kind, Name: strings.Join(match[1:], "")}
			if found.Kind == memberRemoved && found.Name == bootstrapMember {
				found = fact{Kind: finishing}
			}
			if found.Kind == machineRemoved && otherRoleName.MatchString(found.Name) {
				return note{}, false
			}
			isRemoval := found.Kind == memberRemoved || found.Kind == machineRemoved
			return note{Fact: found, Vital: isRemoval, Text: text, Words: []string{"removed", found.Name}}, true
		}
	}
	return note{}, false
}

var (
	succeeded = detectors.Succeeded()
	onMarker  = detectors.All(detectors.Name.Is("bootstrap"), detectors.Namespace.Is("kube-system"), detectors.Resource.Is("configmaps"))
)

// noteFromMarker reads a fact from a request for the ConfigMap that says whether bootstrap is complete.
func noteFromMarker(r *detectors.Request) (note, bool) {
	if !onMarker.Matches(r) {
		return note{}, false
	}
	if r.Code == http.StatusNotFound {
		return note{Fact: fact{Kind: markerAbsent}}, true
	}
	var object struct {
		Data struct {
			Status string `json:"status"`
		} `json:"data"`
	}
	for _, body := range [][]byte{r.RequestBody, r.ResponseBody} {
		_ = json.Unmarshal(body, &object) // No body, or a JSON patch, leaves the status unknown.
	}
	status := object.Data.Status
	switch {
	case !succeeded.Matches(r):
		return note{}, false
	case status == "" && r.Verb == "create":
		// The installer creates the ConfigMap only at the end, already complete.
		return note{Fact: fact{Kind: finishing}}, true
	case status == "":
		return note{Fact: fact{Kind: markerPresent}}, true
	case status != "complete":
		return note{Fact: fact{Kind: underWay}, Text: "status is " + status}, true
	case r.Verb == "get":
		return note{Fact: fact{Kind: finished}, Text: "status is complete"}, true
	default:
		return note{Fact: fact{Kind: finishing}, Text: "status is complete"}, true
	}
}
