package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"time"
)

const pollInterval = 250 * time.Millisecond

// identity is what a planted fault and its finding must agree on.
type identity struct {
	Detector  string `json:"detector"`
	Component string `json:"component"`
}

func (i identity) String() string { return i.Detector + " on " + i.Component }

type finding struct {
	identity
	Severity string `json:"severity"`
	State    string `json:"state"`
	Actual   string `json:"actual"`
}

// sighting is a finding as it first appeared.
type sighting struct {
	finding
	at time.Time
}

// pollFindings returns the findings that stand at the end, and all that were ever seen.
func pollFindings(ctx context.Context, server string, duration time.Duration) ([]finding, map[identity]sighting, error) {
	sightings := map[identity]sighting{}
	end := time.Now().Add(duration)
	for {
		current, err := fetchFindings(ctx, server)
		if err != nil {
			return nil, nil, err
		}
		for _, f := range current {
			if _, seen := sightings[f.identity]; !seen {
				sightings[f.identity] = sighting{finding: f, at: time.Now()}
				log.Printf("found %s", f.identity)
			}
		}
		if time.Now().After(end) {
			return current, sightings, nil
		}
		pause(ctx, pollInterval)
	}
}

// fetchFindings returns the findings that would be filed.
func fetchFindings(ctx context.Context, server string) ([]finding, error) {
	body, err := httpGet(ctx, server+"/v1/findings?limit=1000")
	if err != nil {
		return nil, err
	}
	var page struct {
		Findings []finding `json:"findings"`
	}
	if err := json.Unmarshal(body, &page); err != nil {
		return nil, fmt.Errorf("reading /v1/findings: %w", err)
	}
	return slices.DeleteFunc(page.Findings, func(f finding) bool { return f.Severity == "info" || f.State == "withdrawn" }), nil
}

func httpGet(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return body, err
}
