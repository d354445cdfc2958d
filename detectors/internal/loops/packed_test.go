package loops

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const start = 29_000_000 * minuteMicros

func newTable(minutes int) *Table {
	return NewTable(Limits{Minutes: minutes, MaxPause: time.Hour}, func([]*Loop, Clock, int64) ([]Fault, bool) { return nil, true })
}

type request struct {
	event   *auditsiftv1.Event
	sender  uint32
	content [2]uint64
}

func requests(minutes int64) *rapid.Generator[[]request] {
	text := rapid.SampledFrom([]string{"", "a", strings.Repeat("long", 150)})
	one := rapid.Custom(func(t *rapid.T) request {
		r := &auditsiftv1.Request{
			AuditId: rapid.StringN(8, 8, -1).Draw(t, "id"), Uri: text.Draw(t, "uri"), Message: text.Draw(t, "message"), Username: text.Draw(t, "user"),
			Code: rapid.Int32().Draw(t, "code"), LatencyMicros: rapid.Int64().Draw(t, "latency"),
		}
		at := start + rapid.Int64Range(0, minutes-1).Draw(t, "minute")*minuteMicros + rapid.Int64Range(0, minuteMicros-1).Draw(t, "micros")
		hash := rapid.Uint64Range(0, 2)
		return request{&auditsiftv1.Event{TimeMicros: at, Source: text.Draw(t, "source"), Request: r}, rapid.Uint32Range(0, 12).Draw(t, "sender"), [2]uint64{hash.Draw(t, "a"), hash.Draw(t, "b")}}
	})
	return rapid.Custom(func(t *rapid.T) []request {
		all := rapid.SliceOfNDistinct(one, rapid.SampledFrom([]int{1, 150}).Draw(t, "fewest"), -1, func(r request) string { return r.event.Request.AuditId }).Draw(t, "all")
		if rapid.Bool().Draw(t, "inOrder") {
			slices.SortFunc(all, func(a, b request) int { return int(a.event.TimeMicros - b.event.TimeMicros) })
		}
		return all
	})
}

func count(table *Table, all []request) *Loop {
	subject := Subject{Key: 1, Group: 2, Pattern: 3, Kind: 4}
	subject.Name("component", []string{"get", "", "name"})
	loop := table.Open(subject, Clock{})
	for _, each := range all {
		table.Add(loop, each.event, each.sender, each.content, Clock{})
	}
	return loop
}

// simpleMinutes works the minutes out from all the requests at once.
func simpleMinutes(all []request) (minutes []Minute) {
	byMinute := map[int64][]request{}
	for _, each := range all {
		byMinute[each.event.TimeMicros/minuteMicros] = append(byMinute[each.event.TimeMicros/minuteMicros], each)
	}
	for _, number := range slices.Sorted(maps.Keys(byMinute)) {
		own := byMinute[number]
		m, senders := Minute{Bucket: Bucket{math.MaxInt64, 0, int64(len(own))}, Content: [2]uint32{uint32(own[0].content[0]), uint32(own[0].content[1])}}, map[uint32]bool{}
		for _, each := range own {
			m.First, m.Last, senders[each.sender] = min(m.First, each.event.TimeMicros), max(m.Last, each.event.TimeMicros), true
			for i := range m.Content {
				if each.content[i] != own[0].content[i] {
					m.Content[i] = 0
				}
			}
		}
		m.senderCount = copy(m.senders[:], slices.Sorted(maps.Keys(senders)))
		minutes = append(minutes, m)
	}
	return minutes
}

var sameMinute = cmp.Comparer(func(a, b Minute) bool {
	return a.Bucket == b.Bucket && a.Content == b.Content && slices.Equal(a.senders[:a.senderCount], b.senders[:b.senderCount])
})

func TestPackedLoopHoldsWhatASimpleOneWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := requests(rapid.SampledFrom([]int64{2, 40}).Draw(t, "minutes")).Draw(t, "requests")
		loop := count(newTable(40), all)
		if diff := cmp.Diff(simpleMinutes(all), loop.MergeMinutesInto(nil, math.MaxInt64), sameMinute); diff != "" {
			t.Fatal(diff)
		}
		var samples []Sample
		for _, each := range all {
			samples = append(samples, sampleOf(each.event))
		}
		slices.SortFunc(samples, CompareSamples)
		if len(samples) > 4 {
			samples = slices.Delete(samples, 2, len(samples)-2)
		}
		if diff := cmp.Diff(samples, loop.Samples()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAgedLoopKeepsItsCountsAndIsStoredWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, table := requests(5000).Draw(t, "requests"), newTable(1)
		loop, minutes := count(table, all), simpleMinutes(all)
		var want, got Histogram
		for _, m := range minutes {
			want.Add(m.Bucket)
		}
		got.AddSeries(&loop.Series)
		if !cmp.Equal(got, want) || loop.First() != minutes[0].First || loop.Last() != minutes[len(minutes)-1].Last {
			t.Fatalf("got %v, want %v", got, want)
		}
		table.Break(loop.Group, start, true)
		if rapid.Bool().Draw(t, "notes") {
			loop.AddCaller("caller")
			loop.AddVariant("variant")
			loop.AddDetail(start, "detail")
			loop.notes.Proved, loop.Lossy, loop.minutesBeforeEviction, loop.Excuses = "blamed", true, 3, true
		}
		stored, err := json.Marshal(table)
		loaded := newTable(1)
		if err == nil {
			err = json.Unmarshal(stored, loaded)
		}
		if diff := cmp.Diff(loop, loaded.Find(loop.Key), cmp.AllowUnexported(Loop{}, Subject{}, Series{}, loop.minutes), cmpopts.IgnoreFields(Loop{}, "group")); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func TestLegacyLoopIsReadWhole(t *testing.T) {
	const loop = `"group":2,"pattern":3,"component":"c","kind":1,"values":["get",""],"excuses":true,"count":9,"instances":[5,6],"variants":[7],` +
		`"minutes":[{"first":120000001,"last":120000009,"count":3,"by":[5,6],"said":[0,8]},{"first":180000000,"last":180000000,"count":1,"by":[6]}],` +
		`"older":{"level":1,"buckets":[{"first":5,"last":50,"count":5}]},"breaks":[77],"details":[{"time":4,"text":"d"}],"callers":["x"],"blamed":"b","earlier":2,"lossy":true,` +
		`"samples":[{"time":5,"source":"s","line":3,"auditID":"a","verb":"get","uri":"/u","user":"me","code":404,"message":"m","latency":8},{"time":180000000,"auditID":"z","uri":"/u"}]`
	for _, stored := range []string{`{"loops":{"1":{` + loop + `}}}`, `{"loops":[{"key":1,` + loop + `}]}`} {
		table := newTable(1)
		expect.OK(t, json.Unmarshal([]byte(stored), table))
		l := table.Find(1)
		expect.Equal(t, "names", append(l.Values(), l.Component()), []string{"get", "", "c"})
		expect.Equal(t, "numbers", []int64{int64(l.Group), int64(l.Pattern), int64(l.Kind), int64(l.minutesBeforeEviction), l.Count, l.Peak, l.First(), l.Last(), l.Since(0), int64(l.older.level()), l.Breaks[0]},
			[]int64{2, 3, 1, 2, 9, 3, 5, 180000000, 9, 1, 77})
		expect.Equal(t, "flags", l.Excuses && l.Lossy, true)
		expect.Equal(t, "instances", l.Instances, Sketch{5, 6})
		expect.Equal(t, "notes", *l.Notes(), Notes{Sketch{7}, []Detail{{4, "d"}}, []string{"x"}, "b"})
		expect.Equal(t, "samples", l.Samples(), []Sample{{5, "s", 3, "a", "get", "/u", "me", 404, "m", 8}, {Time: 180000000, AuditID: "z", URI: "/u"}})
		expect.Equal(t, "minutes", cmp.Diff(l.MergeMinutesInto(nil, math.MaxInt64), []Minute{
			{Bucket{120000001, 120000009, 3}, [2]uint32{0, 8}, [8]uint32{5, 6}, 2}, {Bucket{180000000, 180000000, 1}, [2]uint32{}, [8]uint32{6}, 1},
		}, sameMinute), "")
	}
}

func TestLoopsOfAnUnknownFormOrCutShortAreRefused(t *testing.T) {
	expect.Contains(t, json.Unmarshal([]byte(`{"loops":"AQAC"}`), newTable(1)), "form 2", "upgrade")
	expect.Contains(t, json.Unmarshal([]byte(`{"loops":"AgQBBw=="}`), newTable(1)), "cut short")
}

func TestGroupIsJudgedAgainOnlyIfItsVerdictCanHaveChanged(t *testing.T) {
	judged, isLasting := 0, false
	table := NewTable(Limits{Minutes: 1}, func(loops []*Loop, _ Clock, _ int64) ([]Fault, bool) {
		judged++
		return []Fault{{loops[0], "c"}}, isLasting
	})
	one := request{event: &auditsiftv1.Event{TimeMicros: start, Request: new(auditsiftv1.Request)}}
	loop := count(table, []request{one})
	judgedAt := func(minute int64) bool {
		before := judged
		expect.Equal(t, "faults", len(table.Faults(Clock{start + minute*minuteMicros, start})["c"]), 1)
		return judged > before
	}
	expect.Equal(t, "while it depends on the clock", []bool{judgedAt(1), judgedAt(1), judgedAt(2)}, []bool{true, false, true})
	isLasting = true
	expect.Equal(t, "once it does not", []bool{judgedAt(3), judgedAt(9)}, []bool{true, false})
	expect.Equal(t, "when the clock goes back", []bool{judgedAt(4), judgedAt(5)}, []bool{true, false})
	table.Add(loop, one.event, 0, one.content, Clock{})
	expect.Equal(t, "after a request", []bool{judgedAt(6), judgedAt(7)}, []bool{true, false})
	table.Break(loop.Group, start, false)
	expect.Equal(t, "after a break", judgedAt(8), true)
	table.remove([]*Loop{loop})
	expect.Equal(t, "faults once it is gone", len(table.Faults(Clock{start + 9*minuteMicros, start})), 0)
}
