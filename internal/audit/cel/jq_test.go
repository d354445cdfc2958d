package cel_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/audit/cel"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// corpus returns records of one component as a log, and as ingest reads them.
func corpus(t *testing.T) (log string, records []cel.Record) {
	t.Helper()
	calls := []synth.Call{
		{Verb: "get", Path: "/healthz"},
		{Verb: "get", Resource: "deployments.apps", Namespace: "web", Name: "web", Code: 404},
		{Verb: "list", Resource: "pods", Namespace: "it's \"é\" $b", Query: "limit=5&x"},
	}
	for _, body := range []string{`{}`, `[{"op":"add"}]`, `{"spec":null}`, `{"spec":"x"}`, `{"spec":["n"]}`, `{"spec":{}}`} {
		calls = append(calls, synth.Call{Verb: "patch", Resource: "pods", Name: "web", Request: body})
	}
	for _, value := range []string{`3`, `2.5`, `0`, `-1`, `"3"`, `"web"`, `""`, `true`, `false`, `null`, `["web",3]`, `{"web":1}`} {
		calls = append(calls, synth.Call{Verb: "create", Resource: "pods", Name: "web", Request: `{"spec":{"n":` + value + `}}`})
	}
	lines := new(synth.Log).Line(0, `{"auditID":"a","verb":"get","user":{"username":"system:serviceaccount:a:b"},`+
		`"stageTimestamp":"2026-05-12T14:00:00Z","annotations":{"k8s.io/deprecated":"true"}}`)
	for i, call := range calls {
		call.User = "a/b"
		lines.Call(time.Duration(i+1)*time.Second, call)
	}
	recording, err := ingest.Read(t.Context(), []string{"-"}, ingest.Options{Stdin: strings.NewReader(lines.String())})
	expect.OK(t, err)
	defer recording.Close()
	expect.OK(t, recording.Batches(func(_ string, batch *auditsiftv1.Batch) error {
		for _, event := range batch.Events {
			records = append(records, cel.NewRecord(event, nil))
		}
		return nil
	}))
	return lines.String(), records
}

// inJQ returns, for each program, its outputs on each record.
func inJQ(t *testing.T, log string, programs []string) (outputs [][]json.RawMessage) {
	t.Helper()
	if _, err := exec.LookPath("jq"); err != nil && os.Getenv("AUDITSIFT_TEST_NEEDS_JQ") == "" {
		t.Skip("jq is not installed")
	}
	for some := range slices.Chunk(programs, 50) {
		program := "[(map([" + strings.Join(some, "])), (map([") + "]))]"
		expect.Lacks(t, program, "'")
		command := exec.CommandContext(t.Context(), "jq", "-sc", strings.ReplaceAll(program, cel.ComponentPlaceholder, `"a/b"`))
		command.Stdin, command.Stderr = strings.NewReader(log), t.Output()
		printed, err := command.Output()
		expect.OK(t, err)
		var more [][]json.RawMessage
		expect.OK(t, json.Unmarshal(printed, &more))
		outputs = append(outputs, more...)
	}
	return outputs
}

var operands = []string{
	`verb`, `stage`, `level`, `component`, `requestURI`, `objectRef.name`, `objectRef.namespace`, `responseStatus.code`, `sourceIPs`,
	`requestObject.spec.n`, `requestObject["spec"]`, `requestObject.?spec.?n.orValue(3)`, `requestObject.spec.?n.orValue("web")`,
	`annotations["k8s.io/deprecated"]`, `annotations[?"k8s.io/deprecated"].orValue("")`,
	`"web"`, `""`, `"it's \"é\" $b"`, `3`, `-1`, `2.5`, `404`, `true`, `null`, `["web", "get"]`, `[3, 404]`,
}

// conditions returns a third of the relations of two operands that CEL accepts, and mixtures of those.
func conditions() (sources []string) {
	random := rand.New(rand.NewPCG(1, 0))
	sources = []string{
		`has(requestObject.spec)`, `has(requestObject.spec.n)`, `requestObject.spec.n`, `"k8s.io/deprecated" in annotations`, `"10.128.4.21" in sourceIPs`, `true`,
	}
	for _, form := range []string{"%s == %s", "%s != %s", "%s < %s", "%s >= %s", "%s in %s", "(%s).startsWith(%s)", "(%s).endsWith(%s)", "(%s).contains(%s)"} {
		for _, a := range operands {
			for _, b := range operands {
				if random.IntN(3) > 0 {
					continue
				}
				if _, err := cel.Condition(fmt.Sprintf(form, a, b), cel.EventOnly); err == nil {
					sources = append(sources, fmt.Sprintf(form, a, b))
				}
			}
		}
	}
	for i := range 150 {
		form := []string{"(%s) && (%s)", "(%s) || !(%s)"}[i%2]
		sources = append(sources, fmt.Sprintf(form, sources[random.IntN(len(sources))], sources[random.IntN(len(sources))]))
	}
	for _, source := range sources {
		sources = append(sources, "!("+source+")")
	}
	return sources
}

func TestJQAgreesOnConditions(t *testing.T) {
	log, records := corpus(t)
	var programs []string
	var compiled []*cel.Expression
	for _, source := range conditions() {
		condition, err := cel.Condition(source, cel.EventOnly)
		expect.OK(t, err)
		if condition.ConditionJQ() == "" {
			t.Fatalf("%s has no jq", source)
		}
		compiled, programs = append(compiled, condition), append(programs, condition.ConditionJQ())
	}
	for i, outputs := range inJQ(t, log, programs) {
		for j := range records {
			if holds, err := compiled[i].Holds(&records[j]); string(outputs[j]) != fmt.Sprint([]bool{holds}) {
				t.Errorf("%s on body %s is %t (%v), and in jq %s", compiled[i], records[j].RequestBody, holds, err, outputs[j])
				break
			}
		}
	}
}

func TestJQAgreesOnKeys(t *testing.T) {
	log, records := corpus(t)
	var programs []string
	var compiled []*cel.Expression
	for _, source := range operands {
		if key, err := cel.Key(source, cel.EventOnly); err == nil {
			program, _ := key.KeyJQ()
			compiled, programs = append(compiled, key), append(programs, program)
		}
	}
	for i, outputs := range inJQ(t, log, programs) {
		for j := range records {
			var got, want []string
			expect.OK(t, json.Unmarshal(outputs[j], &got))
			if text, err := compiled[i].Text(&records[j]); err == nil {
				want = append(want, text)
			}
			expect.Equal(t, fmt.Sprintf("%s on body %s", compiled[i], records[j].RequestBody), got, want)
		}
	}
}

func TestTheRestHasNoJQ(t *testing.T) {
	for _, source := range []string{
		`verb == "get" && requestURI.matches("a+")`, `latency > duration("1s")`, `size(verb) > 1`, `[1].exists(x, x > 0)`,
		`requestObject[0] == 1`, `responseStatus.code < 9007199254740993`, `verb in [objectRef.name]`, `verb in []`, `verb.contains("\x00")`,
	} {
		condition, err := cel.Condition(source, cel.EventOnly)
		expect.OK(t, err)
		expect.Equal(t, source, condition.ConditionJQ(), "")
	}
}
