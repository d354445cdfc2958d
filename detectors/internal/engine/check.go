package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/auditsift/auditsift/detectors"
	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/proto/subject"
)

// Check finds the mistakes in a detector's declaration, which would otherwise
// show only when a cluster's first batch arrives.
func Check(detector *detectors.Detector) error {
	if detector == nil {
		return errors.New("a detector is nil")
	}
	if err := subject.CheckDetector(detector.Name); err != nil {
		return err
	}
	if detector.Severity != "" && finding.SeverityRank(detector.Severity) == 0 {
		return fmt.Errorf("the detector %s has the severity %q, which is not info, warning or critical", detector.Name, detector.Severity)
	}
	if err := checkState(detector); err != nil {
		return fmt.Errorf("the detector %s %w", detector.Name, err)
	}
	return nil
}

// checkState tries out NewState. Its error completes the sentence "the detector NAME …".
func checkState(detector *detectors.Detector) (err error) {
	if detector.NewState == nil {
		return errors.New("has no NewState")
	}
	defaults, err := detector.Configure(nil)
	if err != nil {
		return err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panics in NewState: %v", cause)
		}
	}()
	state := detector.NewState(defaults)
	if value := reflect.ValueOf(state); value.Kind() != reflect.Pointer || value.IsNil() {
		return errors.New("must return a pointer to its state from NewState, for a checkpoint to be loaded into")
	}
	if _, err := json.Marshal(state); err != nil {
		return fmt.Errorf("has a state that cannot be saved: %w", err)
	}
	return nil
}
