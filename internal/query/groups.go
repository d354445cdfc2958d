package query

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/auditsift/auditsift/internal/spill"
	"github.com/auditsift/auditsift/internal/wire/pack"
)

// A grouping is a value of --by.
type grouping struct {
	value func(record) string
	// heading, if set, makes each value a section that ranks its own requests.
	heading func(value string) string
}

var groupings = map[string]grouping{
	"user":      {value: func(r record) string { return cmp.Or(r.Username, "(unauthenticated)") }},
	"agent":     {value: func(r record) string { return cmp.Or(r.UserAgent, "(none)") }},
	"component": {value: record.GetComponent},
	"namespace": {value: func(r record) string { return cmp.Or(r.Namespace, "(none)") }},
	"resource": {value: func(r record) string {
		return cmp.Or(path.Join(r.ApiGroup, r.ApiVersion, r.Resource), "(non-resource)")
	}},
	"verb": {
		value:   func(r record) string { return strings.ToUpper(r.Verb) },
		heading: strconv.Quote,
	},
	"httpstatus": {
		value:   func(r record) string { return strconv.Itoa(int(r.Code)) },
		heading: func(code string) string { return code },
	},
}

// requestPath keeps the selectors, which make lists differ, and drops the rest of the query.
func requestPath(r record) string {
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
	// Codes are in order.
	Codes []codeCount
}

type codeCount struct {
	Code  int32
	Count int64
}

type groupKey struct{ Section, Label string }

func (k groupKey) append(out []byte) []byte { return append(pack.Text(out, k.Section), k.Label...) }

// add takes some requests with one code, and the time that they took in all.
func (g *group) add(code int32, count int64, latency time.Duration) {
	g.Count, g.Latency = g.Count+count, g.Latency+latency
	index := 0
	for index < len(g.Codes) && g.Codes[index].Code < code {
		index++
	}
	if index == len(g.Codes) || g.Codes[index].Code != code {
		g.Codes = slices.Insert(g.Codes, index, codeCount{Code: code})
	}
	g.Codes[index].Count += count
}

func (g *group) merge(other *group) {
	g.Latency += other.Latency
	for _, each := range other.Codes {
		g.add(each.Code, each.Count, 0)
	}
}

const (
	heldGroups = 50_000
	sortBudget = 16 << 20
)

// groups counts exactly, however many keys there are: when its memory is full it
// writes out partial counts, and adds them up at the end.
type groups struct {
	// held is by what groupKey.append writes.
	held    map[string]*group
	spilled *spill.Sorter
}

func newGroups() *groups { return &groups{map[string]*group{}, spill.NewSorter(sortBudget)} }

func (g *groups) of(key []byte) (*group, error) {
	if held := g.held[string(key)]; held != nil {
		return held, nil
	}
	if len(g.held) == heldGroups {
		if err := g.spill(); err != nil {
			return nil, err
		}
	}
	own := string(key)
	parts := pack.Reader[string]{Rest: own}
	section := parts.Text()
	g.held[own] = &group{groupKey: groupKey{section, parts.Rest}}
	return g.held[own], nil
}

func (g *groups) spill() error {
	for key, held := range g.held {
		if err := addGroup(g.spilled, []byte(key), held); err != nil {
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
