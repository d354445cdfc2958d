package query

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"

	"github.com/auditsift/auditsift/internal/spill"
	"github.com/auditsift/auditsift/internal/wire/pack"
)

const (
	maxGroupsInMemory = 50_000
	sortBudget        = 16 << 20
)

// groupKey identifies a row of the output: the section that the row is in, if the output has sections, and its label.
type groupKey struct{ Section, Label string }

func (k groupKey) appendTo(out []byte) []byte { return append(pack.Text(out, k.Section), k.Label...) }

// parseGroupKey reads what appendTo wrote.
func parseGroupKey(encoded string) groupKey {
	from := pack.Reader[string]{Rest: encoded}
	section := from.Text()
	return groupKey{Section: section, Label: from.Rest}
}

// group holds the totals of the records that share a key. Its fields are exported because it is sorted as JSON.
type group struct {
	groupKey
	Count int64
	// Latency is the sum of the requests' latencies.
	Latency time.Duration
	// Codes counts the requests by status code, in order of code.
	Codes []codeCount
}

type codeCount struct {
	Code  int32
	Count int64
}

// add counts some requests that have the same status code. latency is the time that they took in all.
func (g *group) add(code int32, count int64, latency time.Duration) {
	g.Count += count
	g.Latency += latency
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

func (g *group) meanLatency() time.Duration { return g.Latency / time.Duration(g.Count) }

// rankKey returns a key that sorts groups by section, then by descending count, and then by label.
func (g *group) rankKey() []byte {
	// Two NULs end the section, so a NUL inside the section is escaped.
	key := bytes.ReplaceAll([]byte(g.Section), []byte{0}, []byte{0, 1})
	key = append(key, 0, 0)
	key = binary.BigEndian.AppendUint64(key, ^uint64(g.Count))
	return append(key, g.Label...)
}

// groupTable counts exactly, however many keys there are. When its memory is full it moves
// the partial counts to a sorter, and it adds those up at the end.
type groupTable struct {
	// inMemory is keyed by what groupKey.appendTo writes.
	inMemory map[string]*group
	spilled  *spill.Sorter
}

func newGroupTable() *groupTable {
	return &groupTable{inMemory: map[string]*group{}, spilled: spill.NewSorter(sortBudget)}
}

// get returns the group for an encoded groupKey, and adds the group if it is not in memory.
func (t *groupTable) get(key []byte) (*group, error) {
	if known := t.inMemory[string(key)]; known != nil {
		return known, nil
	}
	if len(t.inMemory) == maxGroupsInMemory {
		if err := t.spill(); err != nil {
			return nil, err
		}
	}
	keyCopy := string(key)
	added := &group{groupKey: parseGroupKey(keyCopy)}
	t.inMemory[keyCopy] = added
	return added, nil
}

func (t *groupTable) spill() error {
	for key, partial := range t.inMemory {
		if err := addGroup(t.spilled, []byte(key), partial); err != nil {
			return err
		}
	}
	clear(t.inMemory)
	return nil
}

// visitRanked visits the groups by section, and within a section the largest first. It can be called only once.
func (t *groupTable) visitRanked(visit func(*group) error) error {
	ranking := spill.NewSorter(sortBudget)
	defer ranking.Close()
	err := t.visitTotals(func(total *group) error { return addGroup(ranking, total.rankKey(), total) })
	if err != nil {
		return err
	}
	return drainGroups(ranking, visit)
}

// visitTotals adds up the partial counts of each key, and visits each sum.
func (t *groupTable) visitTotals(visit func(*group) error) error {
	defer t.spilled.Close()
	if err := t.spill(); err != nil {
		return err
	}
	// The sorter gives a key's partial counts one after another.
	var total *group
	err := drainGroups(t.spilled, func(partial *group) error {
		if total != nil && total.groupKey == partial.groupKey {
			total.merge(partial)
			return nil
		}
		finished := total
		total = partial
		if finished == nil {
			return nil
		}
		return visit(finished)
	})
	if err != nil || total == nil {
		return err
	}
	return visit(total)
}

func addGroup(to *spill.Sorter, key []byte, g *group) error {
	value, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return to.Add(key, value)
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
