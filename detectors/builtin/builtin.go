// Package builtin lists the detectors that come with auditsift.
//
// Each detector is a package of its own beside this one, which uses only the public API:
// package detectors, and the packages under detectors/kit. To add a detector, write its
// package and add one line to [All].
package builtin

import (
	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/detectors/bootstrapremoval"
	"github.com/auditsift/auditsift/detectors/clientthrottled"
	"github.com/auditsift/auditsift/detectors/conditionflapping"
	"github.com/auditsift/auditsift/detectors/crashloop"
	"github.com/auditsift/auditsift/detectors/createconflict"
	"github.com/auditsift/auditsift/detectors/degraded"
	"github.com/auditsift/auditsift/detectors/deprecatedapi"
	"github.com/auditsift/auditsift/detectors/eventspam"
	"github.com/auditsift/auditsift/detectors/fight"
	"github.com/auditsift/auditsift/detectors/forbidden"
	"github.com/auditsift/auditsift/detectors/getstorm"
	"github.com/auditsift/auditsift/detectors/healthreview"
	"github.com/auditsift/auditsift/detectors/informerfailing"
	"github.com/auditsift/auditsift/detectors/invalidrequest"
	"github.com/auditsift/auditsift/detectors/leaderflapping"
	"github.com/auditsift/auditsift/detectors/leaselost"
	"github.com/auditsift/auditsift/detectors/liststorm"
	"github.com/auditsift/auditsift/detectors/logspam"
	"github.com/auditsift/auditsift/detectors/notfound"
	"github.com/auditsift/auditsift/detectors/panics"
	"github.com/auditsift/auditsift/detectors/reconcileerror"
	"github.com/auditsift/auditsift/detectors/recreate"
	"github.com/auditsift/auditsift/detectors/reviewstorm"
	"github.com/auditsift/auditsift/detectors/runaway"
	"github.com/auditsift/auditsift/detectors/servererrors"
	"github.com/auditsift/auditsift/detectors/stuckfinalizer"
	"github.com/auditsift/auditsift/detectors/throttled"
	"github.com/auditsift/auditsift/detectors/updateconflict"
	"github.com/auditsift/auditsift/detectors/watchchurn"
	"github.com/auditsift/auditsift/detectors/watchleak"
	"github.com/auditsift/auditsift/detectors/webhookfailure"
	"github.com/auditsift/auditsift/detectors/writeloop"
)

// All returns every built-in detector. Later releases add to the list.
func All() []*detectors.Detector {
	return []*detectors.Detector{
		createconflict.Detector,
		notfound.Detector,
		healthreview.Detector,
		degraded.Detector,
		bootstrapremoval.Detector,
		updateconflict.Detector,
		forbidden.Detector,
		invalidrequest.Detector,
		writeloop.Detector,
		fight.Detector,
		recreate.Detector,
		runaway.Detector,
		liststorm.Detector,
		getstorm.Detector,
		watchchurn.Detector,
		watchleak.Detector,
		reviewstorm.Detector,
		throttled.Detector,
		webhookfailure.Detector,
		servererrors.Detector,
		deprecatedapi.Detector,
		eventspam.Detector,
		leaderflapping.Detector,
		reconcileerror.Detector,
		logspam.Detector,
		panics.Detector,
		crashloop.Detector,
		leaselost.Detector,
		clientthrottled.Detector,
		informerfailing.Detector,
		conditionflapping.Detector,
		stuckfinalizer.Detector,
	}
}
