package runner_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

func TestScanTellsAnOutageFromChronicFaults(t *testing.T) {
	log := new(synth.Log)
	// As in a must-gather, a pod log starts before the audit log.
	for i := range 60 {
		log.Klog(time.Duration(i-60)*time.Minute, "main.go:2", "working")
	}
	for i := range 30 {
		denied := synth.Call{User: fmt.Sprint("old/operator-", i), Verb: "list", Resource: "nodes", Code: 403}
		log.Repeat(time.Duration(i)*time.Second, time.Minute, 120, denied)
	}
	for i := range 50 {
		shed := synth.Call{User: fmt.Sprint("shed/operator-", i), Verb: "get", Resource: "pods", Name: "p", Code: 429}
		log.Repeat(30*time.Minute+time.Duration(i)*3*time.Second, 10*time.Second, 60, shed).Call(110*time.Minute, shed)
	}
	result := scanned(t, log.String())
	expect.Equal(t, "findings and problems", []int{len(result.Findings), len(result.Problems)}, []int{80, 31})

	var text report.Text
	var out strings.Builder
	text.Scan(result)
	expect.OK(t, text.Flush(&out))
	expect.Contains(t, strings.Join(strings.Fields(out.String()), " "),
		"50 findings look like one outage", "50 components began to fail within minutes of one another, at 2026-05-12 14:30:00 UTC")
}
