package tracker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/text"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// Any program can publish a finding, so these limits are checked. They are documented
// in docs/any-language.md.
const (
	// A component goes into the URL of the API's next page.
	maxComponentBytes = 4096
	// A title, a template and a unit go into every list of problems.
	maxTitleBytes, maxTemplateBytes, maxUnitBytes = 1024, 1024, 64
	// maxCount keeps the sum over a fleet from overflowing.
	maxCount   = 1_000_000_000_000
	maxTargets = 100
	// An empty item takes far more memory than its two bytes of JSON.
	maxListItems = 1000
)

// parse decodes and checks a published finding. It takes the cluster and the detector from the
// subject, never from the payload. It refuses a finding whose facts are wrong, but only
// shortens a title or unit that is too long.
func parse(messageSubject string, payload []byte) (*auditsiftv1.Finding, error) {
	cluster, detector, err := subject.ParseFindings(messageSubject)
	if err != nil {
		return nil, err
	}
	f := new(auditsiftv1.Finding)
	if err := wire.UnmarshalJSON(payload, f); err != nil {
		return nil, err
	}
	if f.State == auditsiftv1.StateWithdrawn {
		withdrawal := finding.Withdrawal(cluster, detector, f.Component, f.Template)
		withdrawal.Revision = f.Revision
		return withdrawal, checkIdentity(withdrawal)
	}
	finding.Identify(f, cluster, detector)
	normalize(f)
	return f, cmp.Or(checkIdentity(f), checkVerdict(f), checkLists(f), checkFigures(f), checkTimes(f))
}

// normalize fills in the default state, shortens the title and unit, and drops invalid labels.
func normalize(f *auditsiftv1.Finding) {
	f.State = cmp.Or(f.State, auditsiftv1.StateActive)
	f.Title = text.Clip(strings.TrimSpace(f.Title), maxTitleBytes)
	f.Unit = text.Clip(f.Unit, maxUnitBytes)
	valid := map[string]string{}
	wire.MergeLabels(valid, f.Labels)
	f.Labels = valid
}

func checkIdentity(f *auditsiftv1.Finding) error {
	switch {
	case f.Component == "":
		return errors.New("it has no component")
	case len(f.Component) > maxComponentBytes:
		return fmt.Errorf("its component is over %d bytes", maxComponentBytes)
	case len(f.Template) > maxTemplateBytes:
		return fmt.Errorf("its template is over %d bytes", maxTemplateBytes)
	case f.Revision < 0:
		return fmt.Errorf("its revision %d is negative", f.Revision)
	}
	return nil
}

func checkVerdict(f *auditsiftv1.Finding) error {
	switch {
	case f.State != auditsiftv1.StateActive && f.State != auditsiftv1.StateEnded:
		return fmt.Errorf("its state %q is not active, ended or withdrawn", f.State)
	case finding.SeverityRank(f.Severity) == 0:
		return fmt.Errorf("its severity %q is not info, warning or critical", f.Severity)
	case f.Title == "":
		return errors.New("it has no title")
	}
	return nil
}

func checkLists(f *auditsiftv1.Finding) error {
	switch {
	case len(f.Targets) > maxTargets:
		return fmt.Errorf("it lists %d targets; list %d, and count the rest in unlistedTargets", len(f.Targets), maxTargets)
	case max(len(f.Evidence), len(f.Timeline), len(f.Explains), len(f.ExplainedBy)) > maxListItems:
		return fmt.Errorf("its evidence, timeline, explains or explainedBy has over %d items", maxListItems)
	}
	return nil
}

func checkFigures(f *auditsiftv1.Finding) error {
	err := cmp.Or(
		checkCount("count", f.Count),
		checkCount("unlistedTargets", f.UnlistedTargets),
		checkCount("unlistedCount", f.UnlistedCount),
		checkCount("waste.requestsPerDay", f.Waste.GetRequestsPerDay()),
	)
	for _, target := range f.Targets {
		err = cmp.Or(err, checkCount("target's count", target.Count))
	}
	for _, period := range f.Timeline {
		err = cmp.Or(err, checkCount("timeline's count", period.Count), checkCount("timeline's seconds", period.Seconds))
	}
	// NaN fails both comparisons.
	if share := f.Waste.GetShare(); share >= 0 && share <= 1 {
		return err
	}
	return fmt.Errorf("its waste.share %v is not from 0 to 1", f.Waste.GetShare())
}

func checkCount(name string, count int64) error {
	if count < 0 || count > maxCount {
		return fmt.Errorf("its %s %d is not from 0 to %s", name, count, text.Number(int64(maxCount)))
	}
	return nil
}

func checkTimes(f *auditsiftv1.Finding) error {
	switch {
	case f.FirstSeen.GetSeconds() < 0 || f.LastSeen.GetSeconds() < 0:
		return errors.New("its firstSeen or lastSeen is before 1970; leave out a time that is unknown")
	case f.LastSeen != nil && f.LastSeen.AsTime().Before(f.FirstSeen.AsTime()):
		return errors.New("its lastSeen is before its firstSeen")
	}
	return nil
}
