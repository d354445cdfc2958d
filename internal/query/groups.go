package query

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/spill"
)

// A grouping is a value of --by.
type grouping struct {
	value func(*record) string
	// heading, if set, makes each value a section that ranks its own requests.
	heading func(value string) string
}

var groupings = map[string]grouping{
	"user":      {value: func(r *record) string { return cmp.Or(r.Username, "(unauthenticated)") }},
	"agent":     {value: func(r *record) string { return cmp.Or(r.UserAgent, "(none)") }},
	"component": {value: (*record).GetComponent},
	"namespace": {value: func(r *record) string { return cmp.Or(r.Namespace, "(none)") }},
	"resource": {value: func(r *record) string {
		return cmp.Or(path.Join(r.ApiGroup, r.ApiVersion, r.Resource), "(non-resource)")
	}},
	"verb": {
		value:   func(r *record) string { return strings.ToUpper(r.Verb) },
		heading: strconv.Quote,
	},
	"httpstatus": {
		value:   func(r *record) string { return strconv.Itoa(int(r.Code)) },
		heading: func(code string) string { return code },
	},
}

// requestPath keeps the selectors, which make lists differ, and drops the rest of the query.
func requestPath(r *record) string {
	address, _, _ := strings.Cut(r.Uri, "?")
	var selectors []string
	for _, name := range []string{"fieldSelector", "labelSelector"} {
		if selector := r.parameter(name); selector != "" {
			selectors = append(selectors, name+"="+selector)
		}
	}
	return strings.TrimSuffix(address+"?"+strings.Join(selectors, "&"), "?")
}

// group is the records that share a key.
type group struct {
	groupKey
	Count   int64
	Latency time.Duration
	Codes   map[int32]int64
}

type groupKey struct{ Section, Label string }

func (g *group) merge(other *group) {
	g.Count, g.Latency = g.Count+other.Count, g.Latency+other.Latency
	for code, count := range other.Codes {
		g.Codes[code] += count
	}
}

const (
	heldGroups = 50_000
	sortBudget = 16 << 20
)

// groups counts exactly, however many keys there are: when its memory is full it
// writes out partial counts, and adds them up at the end.
type groups struct {
	held    map[groupKey]*group
	spilled *spill.Sorter
}

func newGroups() *groups { return &groups{map[groupKey]*group{}, spill.NewSorter(sortBudget)} }

func (g *groups) add(key groupKey, r *record) error {
	held := g.held[key]
	if held == nil {
		if len(g.held) == heldGroups {
			if err := g.spill(); err != nil {
				return err
			}
		}
		held = &group{groupKey: key, Codes: map[int32]int64{}}
		g.held[key] = held
	}
	held.Count, held.Latency = held.Count+1, held.Latency+r.Latency()
	held.Codes[r.Code]++
	return nil
}

func (g *groups) spill() error {
	for key, held := range g.held {
		// The length keeps keys apart whatever characters they have.
		if err := addGroup(g.spilled, []byte(strconv.Itoa(len(key.Section))+":"+key.Section+key.Label), held); err != nil {
			return err
		}
	}
	clear(g.held)
	return nil
}

func addGroup(to *spill.Sorter, key []byte, g *group) error {
	value, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return to.Add(key, value)
}

// ranked visits the groups by section, the largest of each first.
func (g *groups) ranked(visit func(*group) error) error {
	ranking := spill.NewSorter(sortBudget)
	defer ranking.Close()
	defer g.spilled.Close()
	var whole *group
	rank := func() error {
		if whole == nil {
			return nil
		}
		section := bytes.ReplaceAll([]byte(whole.Section), []byte{0}, []byte{0, 1})
		return addGroup(ranking, append(binary.BigEndian.AppendUint64(append(section, 0, 0), ^uint64(whole.Count)), whole.Label...), whole)
	}
	if err := g.spill(); err != nil {
		return err
	}
	err := drainGroups(g.spilled, func(part *group) error {
		if whole != nil && whole.groupKey == part.groupKey {
			whole.merge(part)
			return nil
		}
		defer func() { whole = part }()
		return rank()
	})
	if err := cmp.Or(err, rank()); err != nil {
		return err
	}
	return drainGroups(ranking, visit)
}

func drainGroups(from *spill.Sorter, visit func(*group) error) error {
	return from.Drain(func(_, value []byte) error {
		next := new(group)
		if err := json.Unmarshal(value, next); err != nil {
			return err
		}
		return visit(next)
	})
}
