// Package dashboard is the web view of problems and clusters. It is one HTML
// page, which reads either the HTTP API or a scan that is written into it.
//
// Start reading at [Routes] and [WriteScan]. The page's own code starts at web/js/main.js.
package dashboard

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Routes serves the page at /. It expects the HTTP API beside it.
func Routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{"GET /{$}": serve}
}

var servedPage = sync.OnceValues(func() (page, error) { return newPage("'self'") })

func serve(w http.ResponseWriter, _ *http.Request) {
	var html bytes.Buffer
	served, err := servedPage()
	if err == nil {
		err = served.write(&html)
	}
	if err != nil {
		service.WriteError(w, http.StatusInternalServerError, err)
		return
	}
	// A page that has buttons must not be framed, and only a header can say so.
	w.Header().Set("Content-Security-Policy", served.Policy+"; frame-ancestors 'none'")
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-cache")
	_, _ = html.WriteTo(w) // An error means that the client has gone, and there is nobody to tell.
}

// WriteScan writes the page as a file that holds the scan and makes no requests.
func WriteScan(out io.Writer, scan report.Scan) error {
	file, err := newPage("'none'")
	if err != nil {
		return err
	}
	// Marshal escapes every <, in raw messages too, so no text can end the script element.
	data, err := json.Marshal(newScanData(scan))
	if err != nil {
		return err
	}
	file.Scan = string(data)
	return file.write(out)
}

// scanData is the JSON that is written into the page. It must match the type Scan in
// web/js/types.js.
type scanData struct {
	Problems json.RawMessage `json:"problems"`
	// Findings holds each problem's findings, by the problem's id.
	Findings map[string]json.RawMessage `json:"findings"`
	Clusters json.RawMessage            `json:"clusters"`
	Input    scanInput                  `json:"input"`
}

type scanInput struct {
	Read     string            `json:"read"`
	Notes    []string          `json:"notes,omitempty"`
	Exempted []report.Exempted `json:"exempted,omitempty"`
}

func newScanData(scan report.Scan) scanData {
	var problems []*auditsiftv1.Problem
	findings := map[string]json.RawMessage{}
	for _, p := range scan.Problems {
		problems = append(problems, p.Problem)
		findings[p.Id] = wire.MarshalJSONList(p.Findings)
	}
	return scanData{
		Problems: wire.MarshalJSONList(problems),
		Findings: findings,
		Clusters: wire.MarshalJSONList(scan.Clusters),
		Input:    scanInput{Read: report.InputText(scan.Input), Notes: scan.Notes, Exempted: scan.Exempted},
	}
}
