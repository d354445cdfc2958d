package main

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// A habit is one kind of request that a cluster keeps making.
type habit struct {
	// share is in requests a minute, of a control plane that has about 3,000.
	share float64
	// users is how many different components have the habit, and objects how many
	// different objects each of them has it on.
	users, objects int
	// user and name have %d for those numbers. A name with %x is new every time.
	user, name     string
	verb, resource string
	code           int
}

const (
	leases    = "leases.coordination.k8s.io"
	operators = "system:serviceaccount:openshift-operator-%d:operator"
	nodes     = "system:node:worker-%d"
)

// healthy follows a control plane of 60 nodes and 40 operators: mostly leases, reads
// by operators, watches that expire and are renewed, and reviews.
var healthy = []habit{
	{360, 60, 1, nodes, "node-%d", "update", leases, 200},
	{300, 20, 1, operators, "lock-%d", "update", leases, 200},
	{300, 20, 1, operators, "lock-%d", "get", leases, 200},
	{360, 40, 12, operators, "config-%d", "get", "configmaps", 200},
	{240, 40, 10, operators, "serving-cert-%d", "get", "secrets", 200},
	{160, 40, 6, operators, "role-%d", "get", "clusterroles.rbac.authorization.k8s.io", 200},
	{300, 60, 1, nodes, "node-%d", "get", "nodes", 200},
	{120, 40, 20, operators, "", "watch", "kind%d.example.com", 200},
	{140, 60, 15, nodes, "mounted-%d", "watch", "secrets", 200},
	{300, 3, 1, "system:serviceaccount:openshift-apiserver:server-%d", "", "create", "subjectaccessreviews.authorization.k8s.io", 201},
	{60, 20, 1, operators, "", "create", "tokenreviews.authentication.k8s.io", 201},
	{12, 60, 1, nodes, "node-%d", "patch", "nodes/status", 200},
	{60, 60, 1, nodes, "pod-%x", "patch", "pods/status", 200},
	{20, 1, 1, "system:serviceaccount:kube-system:replicaset-controller", "web-%x", "create", "pods", 201},
	{20, 1, 1, "system:serviceaccount:kube-system:replicaset-controller", "web-%x", "delete", "pods", 200},
	{60, 60, 1, nodes, "pod-%x.17a9", "create", "events", 201},
	{40, 40, 1, operators, "operator-%d", "update", "clusteroperators.config.openshift.io/status", 200},
	{20, 40, 4, operators, "", "list", "kind%d.example.com", 200},
	{10, 40, 1, operators, "gone-%x", "get", "pods", 404},
	{120, 1, 1, "system:anonymous", "", "get", "/readyz", 200},
}

// faults are what every generated cluster must be found to have.
var faults = map[string]habit{
	"not-found-loop":       {1, 1, 1, "system:serviceaccount:faulty:absent", "cloud-config", "get", "configmaps", 404},
	"create-conflict-loop": {6, 1, 1, "system:serviceaccount:faulty:blind", "exists", "create", "services", 409},
	"write-loop":           {30, 1, 1, "system:serviceaccount:faulty:busy", "rewritten", "update", "configmaps", 200},
	"forbidden-loop":       {4, 1, 1, "system:serviceaccount:faulty:denied", "", "list", "secrets", 403},
}

// plane makes one cluster's log, in time order. The same seed gives the same log.
type plane struct {
	random *rand.Rand
	now    time.Time
	habits []habit
	// due is when each habit is next had, and turns how often it has been.
	due    []time.Time
	turns  []int
	bodies bool
	// pace scales the healthy traffic.
	pace float64
}

var origin = time.Date(2026, time.May, 12, 0, 0, 0, 0, time.UTC)

func newPlane(seed uint64, bodies bool, pace float64) *plane {
	p := &plane{random: rand.New(rand.NewPCG(seed, 0)), now: origin, bodies: bodies, pace: pace}
	for _, each := range healthy {
		each.share *= pace
		each.users = max(1, int(float64(each.users)*pace))
		p.habits = append(p.habits, each)
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		p.habits = append(p.habits, faults[name])
	}
	for range p.habits {
		p.due, p.turns = append(p.due, origin.Add(time.Duration(p.random.Int64N(int64(time.Second))))), append(p.turns, 0)
	}
	return p
}

// planted is how many requests a detector's fault has made so far.
func (p *plane) planted(detector string) int64 {
	if index := slices.Index(p.habits, faults[detector]); index >= 0 {
		return int64(p.turns[index])
	}
	return 0
}

// next appends the next request's one or two records, and says how many.
func (p *plane) next(out []byte) ([]byte, int) {
	index := 0
	for i, due := range p.due {
		if due.Before(p.due[index]) {
			index = i
		}
	}
	each, turn := p.habits[index], p.turns[index]
	p.now = p.due[index]
	p.due[index] = p.now.Add(time.Duration(float64(time.Minute) / each.share * (0.9 + p.random.Float64()/5)))
	p.turns[index]++
	r := request{habit: each, who: turn % each.users, which: turn / each.users % each.objects, turn: turn, took: time.Duration(500+p.random.IntN(9000)) * time.Microsecond}
	if each.verb != "watch" {
		return p.record(out, r, "ResponseComplete"), 1
	}
	// One watch expires, and its successor opens.
	closing := r
	closing.took = time.Duration(r.timeout()) * time.Second
	return p.record(p.record(out, closing, "ResponseComplete"), r, "ResponseStarted"), 2
}
