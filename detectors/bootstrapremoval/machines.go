package bootstrapremoval

import (
	"regexp"
	"strings"

	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
)

var (
	onMachine = detectors.All(
		detectors.Resource.Is("machines"),
		detectors.APIGroup.Is("machine.openshift.io", "cluster.x-k8s.io"),
		detectors.Not(detectors.Name.Is("")),
		succeeded,
	)
	controlPlaneName = regexp.MustCompile(`(^|-)(master|control-?plane)(-|\d|$)`)
	otherRoleName    = regexp.MustCompile(`-(worker|infra|compute|edge)(-|\d|$)`)
)

// namedAsControlPlane is the only guide where no body was logged.
func namedAsControlPlane(machine string) bool {
	return controlPlaneName.MatchString(machine) && !otherRoleName.MatchString(machine)
}

// isBootstrapMachine spots the temporary machine, whose deletion is the plan.
func isBootstrapMachine(machine string) bool { return strings.HasSuffix(machine, "-bootstrap") }

// labelledRole reads a Machine's role from whichever body has its labels.
func labelledRole(r *detectors.Request) (controlPlane, known bool) {
	var machine struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
	}
	for _, body := range [][]byte{r.RequestBody, r.ResponseBody} {
		_ = json.Unmarshal(body, &machine) // No body, or a JSON patch, leaves the role unknown.
	}
	if _, ok := machine.Metadata.Labels["cluster.x-k8s.io/control-plane"]; ok {
		return true, true
	}
	role := machine.Metadata.Labels["machine.openshift.io/cluster-api-machine-role"]
	return role == "master" || role == "control-plane", role != ""
}

// roles holds what labels have said of machines. To stay small in a cluster of
// thousands, it leaves out the workers whose names already say so.
type roles map[string]bool

const maxRoles = 64

func (known roles) learn(r *detectors.Request) {
	controlPlane, labelled := labelledRole(r)
	_, seen := known[r.Name]
	switch {
	case len(known) >= maxRoles && !seen:
	case labelled && (controlPlane || namedAsControlPlane(r.Name)):
		known[r.Name] = controlPlane
	case !labelled && !seen && namedAsControlPlane(r.Name):
		known[r.Name] = true
	}
}

func (known roles) isPlainlyWorker(r *detectors.Request) bool {
	controlPlane, labelled := labelledRole(r)
	return !controlPlane && !known[r.Name] && (labelled || otherRoleName.MatchString(r.Name))
}

func (known roles) isControlPlane(deletion fact) bool {
	if isBootstrapMachine(deletion.Name) {
		return false
	}
	if controlPlane, seen := known[deletion.Name]; seen {
		return controlPlane
	}
	return namedAsControlPlane(deletion.Name) || strings.Contains(deletion.By, "control-plane-machine-set")
}
