package bootstrapremoval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

// describe always blames the etcd operator, which guards the members. Whoever
// deleted the machine is named in the text: only some evidence shows it, and a
// component that changed with the evidence would give one fault two tickets.
func (s *state) describe(early []removal, scene []entry) *detectors.Finding {
	finding := &detectors.Finding{
		Component: "clusteroperator/etcd",
		Title:     "A control-plane machine or etcd member is removed before bootstrap ends",
		Expected:  "The control plane keeps all its members until bootstrap has finished, so that etcd has three when the bootstrap member leaves.",
		Fix: "Hold scaling until the ConfigMap kube-system/bootstrap says complete: until then remove no etcd member, release no " +
			"deletion hook and replace no control-plane machine. Then find what changed the machine in mid-install.",
	}
	var faults []entry
	var machines, gone, deleters []string
	for _, removed := range early {
		faults, scene = append(faults, removed.entry), append(scene, removed.before...)
		machines, gone = append(machines, removed.machines...), append(gone, removed.members...)
		if removed.Fact.By != "" {
			deleters = append(deleters, removed.Fact.By)
		}
	}
	first, last := early[0].entry, early[len(early)-1].entry
	if held := s.nearest(machineHeld, first); held != nil {
		scene = append(scene, *held)
		if len(machines) == 0 {
			machines = append(machines, held.Fact.Name)
		}
	}
	finding.Targets = slices.Concat(targets("machines", machines), targets("members", gone))
	machines, gone, deleters = distinct(machines), distinct(gone), distinct(deleters)

	var went []string
	if len(machines) > 0 {
		went = append(went, "control-plane machine "+wording.List(machines, 5))
	}
	if len(gone) > 0 {
		went = append(went, "etcd member "+wording.List(gone, 5))
	}
	sentences := []string{"While bootstrap was still under way, the cluster lost " + strings.Join(went, ", and ") + "."}
	if len(deleters) > 0 {
		sentences = append(sentences, "The Machine was deleted by "+wording.List(deleters, 3)+".")
	}
	finding.Actual = strings.Join(append(sentences, s.whatIsLeft(last, machines, gone)), " ")
	detectors.Cite(finding, faults, scene)
	return finding
}

func (s *state) whatIsLeft(last entry, machines, gone []string) string {
	if list := s.nearest(memberList, last); list != nil {
		left := slices.DeleteFunc(members(*list), func(name string) bool { return name == bootstrapMember || slices.Contains(gone, name) })
		return fmt.Sprintf("Without the bootstrap member, that leaves %s: %s.", wording.Count(len(left), "member"), wording.List(left, 7))
	}
	left := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Roles)), func(name string) bool {
		return !s.Roles.isControlPlane(fact{Name: name}) || slices.Contains(machines, name)
	})
	if len(left) == 0 {
		return "The input does not show which members were left; the etcd operator's log does."
	}
	return "The other control-plane machines in the log are " + wording.List(left, 7) + "."
}

// nearest returns the last record of a kind up to another, or else the first
// after it, within one bootstrap's time.
func (s *state) nearest(wanted kind, to entry) (found *entry) {
	for _, record := range s.Story.Entries {
		isNear := record.Time().Sub(to.Time()).Abs() <= s.maxBootstrap
		if record.Fact.Kind == wanted && isNear && (found == nil || record.TimeMicros <= to.TimeMicros) {
			found = &record
		}
	}
	return found
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func targets(resource string, names []string) (list []*detectors.Target) {
	for _, name := range distinct(names) {
		others := slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
		list = append(list, &detectors.Target{Verb: "delete", Resource: resource, Name: name, Count: int64(len(names) - len(others))})
	}
	return list
}
