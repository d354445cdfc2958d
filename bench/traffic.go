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

// request says whose turn it is, and on what.
func (h habit) request(turn int) request {
	return request{h, turn % h.users, turn / h.users % h.objects}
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
	{240, 60, 1, nodes, "node-%d", "get", "nodes", 200},
	{60, 60, 1, "system:serviceaccount:openshift-network:agent", "node-%d", "get", "nodes", 200},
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

// plane makes one cluster's log. The same seed gives the same log.
type plane struct {
	seed   uint64
	random *rand.Rand
	// now is since the origin.
	now    time.Duration
	habits []habit
	// due is when each habit is next had, and turns how often it has been.
	due       []time.Duration
	turns     []int
	templates [][]template
}

var origin = time.Date(2026, time.May, 12, 0, 0, 0, 0, time.UTC)

// newPlane scales the healthy traffic, and the number of its components, by pace.
func newPlane(seed uint64, bodies bool, pace float64) *plane {
	p := &plane{seed: seed, random: rand.New(rand.NewPCG(seed, 0))}
	for _, each := range healthy {
		each.share *= pace
		each.users = max(1, int(float64(each.users)*pace))
		p.habits = append(p.habits, each)
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		p.habits = append(p.habits, faults[name])
	}
	for _, each := range p.habits {
		p.due, p.turns = append(p.due, time.Duration(p.random.Int64N(int64(time.Second)))), append(p.turns, 0)
		p.templates = append(p.templates, templatesOf(each, bodies))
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

// next appends the next request's one or two records to the log of one of the API
// servers, and says how many.
func (p *plane) next(logs [][]byte) int {
	const (
		// A record is written a moment after its time, and so not quite in order.
		longestWrite = 5 * time.Millisecond
		// The kubelet renews a pod's token at four fifths of its hour.
		tokenLife = 48 * time.Minute
		slowOneIn = 200
	)
	index := slices.Index(p.due, slices.Min(p.due))
	each, turn := &p.habits[index], p.turns[index]
	p.now = p.due[index]
	p.due[index] = p.now + time.Duration(float64(time.Minute)/each.share*(0.9+p.random.Float64()/5))
	p.turns[index]++
	o := occasion{
		id: [2]uint64{p.random.Uint64(), p.random.Uint64()}, stage: "ResponseComplete", turn: turn,
		token: (p.seed<<32 + uint64(p.now/tokenLife)<<16 + uint64(turn%each.users) + 1) * spread,
		at:    origin.Add(p.now - time.Duration(p.random.Int64N(int64(longestWrite)))),
		took:  time.Duration(500+p.random.IntN(9000)) * time.Microsecond,
	}
	line, log := p.templates[index][turn%len(p.templates[index])], &logs[p.random.IntN(len(logs))]
	if each.verb != "watch" {
		if o.wasSlow = p.random.IntN(slowOneIn) == 0; o.wasSlow {
			o.took += time.Second / 2
		}
		*log = line.fill(*log, &o)
		return 1
	}
	// One watch expires, and its successor opens.
	closing := o
	closing.took, closing.id[0], o.stage = time.Duration(each.request(turn).timeout())*time.Second, ^o.id[0], "ResponseStarted"
	*log = line.fill(line.fill(*log, &closing), &o)
	return 2
}
