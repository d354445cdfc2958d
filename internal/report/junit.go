package report

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/report/baseline"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const suiteName = "auditsift"

type junitReport struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
	Output   string      `xml:"system-out"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitOutcome `xml:"failure"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the scan as JUnit XML, with a test case for each detector that ran. A
// case fails if [Scan.Fails] holds for that detector's findings. It is skipped if the
// detector found nothing and has a blind spot.
func (s Scan) WriteJUnit(out io.Writer, severity string) error {
	var overview Text
	overview.add(s.headline())
	overview.addLists(s.closingLists(s.blindSpots()))
	suite := junitSuite{Name: suiteName, Tests: len(s.detectors()), Output: overview.joined()}
	for _, detector := range s.detectors() {
		test := s.partOf(detector).junitCase(detector, severity)
		suite.Cases = append(suite.Cases, test)
		if test.Failure != nil {
			suite.Failures++
		} else if test.Skipped != nil {
			suite.Skipped++
		}
	}
	content, err := xml.MarshalIndent(junitReport{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	// Plain line breaks are easier to read than escaped ones, and are safe because no attribute holds any.
	_, err = io.WriteString(out, xml.Header+strings.ReplaceAll(string(content), "&#xA;", "\n")+"\n")
	return err
}

// partOf returns the part of the scan that concerns one detector.
func (s Scan) partOf(detector string) Scan {
	part := Scan{
		Clusters:   s.Clusters,
		Findings:   slices.DeleteFunc(slices.Clone(s.Findings), func(f *auditsiftv1.Finding) bool { return f.Detector != detector }),
		BlindSpots: slices.DeleteFunc(slices.Clone(s.BlindSpots), func(spot *auditsiftv1.BlindSpot) bool { return spot.Detector != detector }),
		Exempted:   slices.DeleteFunc(slices.Clone(s.Exempted), func(e Exempted) bool { return e.Detector != detector }),
	}
	if s.Baseline != nil {
		comparison := *s.Baseline
		comparison.Gone = slices.DeleteFunc(slices.Clone(comparison.Gone), func(gone baseline.Gone) bool { return gone.Detector != detector })
		part.Baseline = &comparison
	}
	return part
}

func (s Scan) junitCase(detector, severity string) junitCase {
	test := junitCase{Name: detector, Class: suiteName}
	var failing, passing Text
	var titles []string
	for _, f := range s.Findings {
		document := s.document(f, terminalLimits)
		if !s.fails(f, severity) {
			passing.addDocument(document, f.Severity, f.Detector, f.Component)
			continue
		}
		failing.addDocument(document, f.Severity, f.Detector, f.Component)
		titles = append(titles, document.Title)
		if test.Failure == nil {
			test.Failure = &junitOutcome{Type: f.Severity}
		}
	}
	if test.Failure != nil {
		test.Failure.Message = text.List(titles, 3)
		test.Failure.Text = failing.joined()
	}
	if len(s.Findings) == 0 && len(s.BlindSpots) > 0 {
		test.Skipped = &junitOutcome{Message: text.SafeLine(s.blindSpots()[0])}
	}
	passing.addLists(s.closingLists(s.blindSpots()))
	test.Output = passing.joined()
	return test
}
