package sink

import (
	"io"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/sink/internal/dashboard"
)

// WriteScanPage writes a scan as one HTML file, which holds the whole dashboard.
func WriteScanPage(out io.Writer, scan report.Scan) error { return dashboard.WriteScan(out, scan) }
