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

// namedAsControlPlane guesses a machine's role from its name, which is the only guide where no body was logged.
func namedAsControlPlane(machine string) bool {
	return controlPlaneName.MatchString(machine) && !otherRoleName.MatchString(machine)
}

// isBootstrapMachine reports whether a machine is the installer's temporary one, which is meant to be deleted.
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

// roles says, by a machine's name, whether it is in the control plane. To stay small in a
// cluster of thousands, it leaves out the workers that are not named like the control plane.
type roles map[string]bool

const maxRoles = 64

// learn records the role of the Machine in a request. Labels overrule a guess from the name.
func (known roles) learn(r *detectors.Request) {
	controlPlane, labelled := labelledRole(r)
	_, seen := known[r.Name]
	if len(known) >= maxRoles && !seen {
		return
	}
	switch {
	case labelled && (controlPlane || namedAsControlPlane(r.Name)):
		known[r.Name] = controlPlane
	case !labelled && !seen && namedAsControlPlane(r.Name):
		known[r.Name] = true
	}
}

// isPlainlyWorker reports whether the labels or the name of a request's Machine rule out that it is in the control plane.
func (known roles) isPlainlyWorker(r *detectors.Request) bool {
	controlPlane, labelled := labelledRole(r)
	return !controlPlane && !known[r.Name] && (labelled || otherRoleName.MatchString(r.Name))
}

// isControlPlane reports whether a deleted machine was in the control plane, by all that is now known.
func (known roles) isControlPlane(deletion fact) bool {
	if isBootstrapMachine(deletion.Name) {
		return false
	}
	if controlPlane, seen := known[deletion.Name]; seen {
		return controlPlane
	}
	return namedAsControlPlane(deletion.Name) || strings.Contains(deletion.By, "control-plane-machine-set")
}
