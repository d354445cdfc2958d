// Package builtin lists the detectors that come with auditsift.
package builtin

import (
	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/bootstrapremoval"
	"github.com/auditsift/auditsift/detectors/createconflict"
	"github.com/auditsift/auditsift/detectors/degraded"
	"github.com/auditsift/auditsift/detectors/healthreview"
	"github.com/auditsift/auditsift/detectors/notfound"
)

// All returns every built-in detector. Later releases add to the list.
func All() []*detectors.Detector {
	return []*detectors.Detector{
		createconflict.Detector,
		notfound.Detector,
		healthreview.Detector,
		degraded.Detector,
		bootstrapremoval.Detector,
	}
}
