package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/auditsift/auditsift/detectors/detectortest"
)

const (
	byBudget = "Cannot evict pod as it would violate the pod's disruption budget."
	record   = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"Metadata","stage":"ResponseComplete",` +
		`"auditID":"%[1]s-%[2]s","stageTimestamp":%[2]q,"verb":"create","requestURI":"/api/v1/namespaces/shop/pods/%[1]s/eviction",` +
		`"user":{"username":"system:serviceaccount:ops:drainer"},"sourceIPs":["10.0.0.7"],` +
		`"objectRef":{"resource":"pods","subresource":"eviction","namespace":"shop","name":%[1]q,"apiVersion":"v1"},` +
		`"responseStatus":{"code":%[3]d,"message":%[4]q}}` + "\n"
)

// evictions returns a log with an eviction request every ten seconds, between the minutes from and until.
func evictions(pod string, from, until, code int, message string) string {
	start := time.Date(2026, time.May, 12, 14, 0, 0, 0, time.UTC)
	var log strings.Builder
	for second := from * 60; second < until*60; second += 10 {
		fmt.Fprintf(&log, record, pod, start.Add(time.Duration(second)*time.Second).Format(time.RFC3339), code, message)
	}
	return log.String()
}

func TestStuckDrainBesideNearMisses(t *testing.T) {
	log := evictions("stuck", 0, 20, http.StatusTooManyRequests, byBudget) +
		evictions("short-wait", 0, 4, http.StatusTooManyRequests, byBudget) +
		evictions("throttled", 0, 20, http.StatusTooManyRequests, "Too many requests, please try again later.") +
		evictions("drained-twice", 0, 6, http.StatusTooManyRequests, byBudget) +
		evictions("drained-twice", 6, 7, http.StatusCreated, "") +
		evictions("drained-twice", 8, 14, http.StatusTooManyRequests, byBudget)

	f := detectortest.Run(t, stuckDrain, fstest.MapFS{"audit.log": {Data: []byte(log)}}).One(t)
	if f.Component != "ops/drainer" || f.Count != 120 || len(f.Targets) != 1 || f.Targets[0].Name != "stuck" {
		t.Errorf("want 120 evictions of the pod stuck by ops/drainer, got %v", f)
	}
}
