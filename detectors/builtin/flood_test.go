package builtin_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/builtin"
	"github.com/auditsift/auditsift/detectors/runner"
	"github.com/auditsift/auditsift/internal/audit/logline"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func heapBytes() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// The flood and the loops come from one component, so only the ranking of keys
// can save the loops. The limit of 25 MiB is the one that docs/detectors.md promises.
func TestMillionNamesNeitherGrowMemoryNorHideASlowLoop(t *testing.T) {
	const minutes, perMinute, most = 22, 50_000, 25 << 20
	kinds := []struct {
		verb string
		code int32
	}{{"get", 404}, {"get", 404}, {"get", 200}, {"update", 200}, {"create", 201}, {"create", 409}, {"update", 409}, {"patch", 422}}
	scanner, err := runner.NewScanner(builtin.All(), config.Config{})
	expect.OK(t, err)
	before, half := heapBytes(), uint64(0)
	for minute := range minutes {
		batch := new(auditsiftv1.Batch)
		for i := range perMinute {
			kind, name := kinds[i%len(kinds)], fmt.Sprint("n", minute, "x", i)
			// A name that comes back once must not rank with a loop.
			if i%len(kinds) == 1 {
				name = fmt.Sprint("twice", minute/2, "x", i)
			}
			if i < len(kinds) && i > 0 {
				name = fmt.Sprint("steady-", i)
			}
			at := synth.Start.Add(time.Duration(minute)*time.Minute + time.Duration(i)*time.Millisecond)
			batch.Events = append(batch.Events, &detectors.Event{TimeMicros: at.UnixMicro(), Request: &detectors.Request{
				Counted: true, Component: "a/b", Verb: kind.verb, Resource: "secrets", Name: name, Code: kind.code, ResourceVersion: "7",
			}})
		}
		scanner.Add("c", batch)
		if minute == minutes/2 {
			half = heapBytes() - before
		}
	}
	held := heapBytes() - before
	t.Logf("all detectors hold %d MiB, and held %d MiB half way", held>>20, half>>20)
	if held > most || held > half*3/2 {
		t.Errorf("memory grows, or is over the cap of %d MiB", most>>20)
	}

	result, steady := scanner.Finish(), map[string]string{}
	for _, f := range result.Findings {
		if strings.HasPrefix(f.Targets[0].Name, "steady") && len(f.Targets) == 1 && f.Count >= minutes-3 && f.Undercounted {
			steady[f.Detector] = f.Targets[0].Name
		}
	}
	expect.Equal(t, "loops of one request a minute", steady, map[string]string{
		"not-found-loop": "steady-1", "write-loop": "steady-3", "create-conflict-loop": "steady-5", "update-conflict-loop": "steady-6", "invalid-request-loop": "steady-7",
	})
	expect.Contains(t, result.BlindSpots, "memory cap")
}

// The flood and the loop come from one component, and are worded alike.
func TestMillionMessagesNeitherGrowMemoryNorHideASlowLoop(t *testing.T) {
	const minutes, perMinute, most = 20, 50_000, 16 << 20
	scanner, err := runner.NewScanner(builtin.All(), config.Config{})
	expect.OK(t, err)
	before, half := heapBytes(), uint64(0)
	for minute := range minutes {
		batch := new(auditsiftv1.Batch)
		for i := range perMinute {
			message := "failed to reconcile: disk is full"
			if i > 0 {
				message = wordedAs(minute*perMinute + i)
			}
			at := synth.Start.Add(time.Duration(minute)*time.Minute + time.Duration(i)*time.Millisecond)
			batch.Events = append(batch.Events, &detectors.Event{TimeMicros: at.UnixMicro(), Log: &auditsiftv1.LogLine{
				Component: "a/b", Pod: "b-0", Level: auditsiftv1.LogLevel_LOG_LEVEL_ERROR, Message: message, Template: logline.Template(message, ""),
			}})
		}
		scanner.Add("c", batch)
		if minute == minutes/2 {
			half = heapBytes() - before
		}
	}
	held := heapBytes() - before
	t.Logf("all detectors hold %d MiB, and held %d MiB half way", held>>20, half>>20)
	if held > most || held > half*3/2 {
		t.Errorf("memory grows, or is over the cap of %d MiB", most>>20)
	}

	result := scanner.Finish()
	expect.Equal(t, "findings", len(result.Findings), 1)
	expect.Equal(t, "template", result.Findings[0].Template, "failed to reconcile: disk is full")
	expect.Equal(t, "lines", result.Findings[0].Count, minutes)
	expect.Contains(t, result.BlindSpots, "memory cap")
}

// wordedAs spells a number in letters, which no template masks. Matching is slow under
// the race detector, so only some of the messages are ones that have a signature.
func wordedAs(number int) string {
	word := strings.Map(func(digit rune) rune { return digit - '0' + 'a' }, fmt.Sprint(number))
	if number%20 == 0 {
		return "failed to reconcile: " + word
	}
	return "no " + word
}
