package bootstrapremoval

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/kit/wording"
)

// describe words the finding for the early removals, with background as further evidence.
//
// It always blames the etcd operator, which guards the members. Whoever deleted the
// machine is named only in the text: only some evidence shows who did, and a component
// that changed with the evidence would give one fault two tickets.
func (s *state) describe(early []removal, background []entry) *detectors.Finding {
	f := &detectors.Finding{
		Component: "clusteroperator/etcd",
		Title:     "A control-plane machine or etcd member is removed before bootstrap ends",
		Expected: "The control plane keeps all its members until bootstrap has finished, so that etcd has three when the bootstrap " +
			"member leaves.",
		Fix: "Hold scaling until the ConfigMap kube-system/bootstrap says complete: until then remove no etcd member, release no " +
			"deletion hook and replace no control-plane machine. Then find what changed the machine in mid-install.",
	}
	var faults []entry
	var machines, removedMembers, deleters []string
	for _, removed := range early {
		faults = append(faults, removed.entry)
		background = append(background, removed.previousList...)
		machines = append(machines, removed.machines...)
		removedMembers = append(removedMembers, removed.members...)
		if removed.Fact.By != "" {
			deleters = append(deleters, removed.Fact.By)
		}
	}
	first, last := early[0].entry, early[len(early)-1].entry
	if held := s.nearest(machineHeld, first); held != nil {
		background = append(background, *held)
		if len(machines) == 0 {
			machines = append(machines, held.Fact.Name)
		}
	}
	f.Targets = slices.Concat(targets("machines", machines), targets("members", removedMembers))
	machines = distinct(machines)
	removedMembers = distinct(removedMembers)
	deleters = distinct(deleters)

	var losses []string
	if len(machines) > 0 {
		losses = append(losses, "control-plane machine "+wording.List(machines, 5))
	}
	if len(removedMembers) > 0 {
		losses = append(losses, "etcd member "+wording.List(removedMembers, 5))
	}
	sentences := []string{"While bootstrap was still under way, the cluster lost " + strings.Join(losses, ", and ") + "."}
	if len(deleters) > 0 {
		sentences = append(sentences, "The Machine was deleted by "+wording.List(deleters, 3)+".")
	}
	f.Actual = strings.Join(append(sentences, s.whatIsLeft(last, machines, removedMembers)), " ")
	detectors.FillFromEntries(f, faults, background)
	return f
}

// whatIsLeft returns a sentence on the members, or else the machines, that remain after the last removal.
func (s *state) whatIsLeft(last entry, machines, removedMembers []string) string {
	if list := s.nearest(memberList, last); list != nil {
		left := slices.DeleteFunc(members(*list), func(name string) bool {
			return name == bootstrapMember || slices.Contains(removedMembers, name)
		})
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

// nearest returns the last record of a kind up to the time of another record, or else the
// first one after it. It returns nil if there is none within maxBootstrap.
func (s *state) nearest(wanted kind, to entry) (found *entry) {
	for _, record := range s.History.Entries {
		isNear := record.Time().Sub(to.Time()).Abs() <= s.maxBootstrap
		if record.Fact.Kind == wanted && isNear && (found == nil || record.TimeMicros <= to.TimeMicros) {
			found = &record
		}
	}
	return found
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// targets returns a target for each name, which counts how often the name is given.
func targets(resource string, names []string) (list []*detectors.Target) {
	for _, name := range distinct(names) {
		others := slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
		list = append(list, &detectors.Target{Verb: "delete", Resource: resource, Name: name, Count: int64(len(names) - len(others))})
	}
	return list
}
