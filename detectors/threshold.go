package detectors

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Threshold is a count or a duration that users can set.
type Threshold struct {
	// Name is the threshold's key under `detectors: <detector>:` in the config file.
	Name string
	// Doc says in a few words what the threshold controls.
	Doc string

	byDefault  int64
	isDuration bool
}

// CountThreshold declares a threshold to be read with [Settings.Count].
func CountThreshold(name string, byDefault int, doc string) Threshold {
	return Threshold{Name: name, Doc: doc, byDefault: int64(byDefault)}
}

// DurationThreshold declares a threshold to be read with [Settings.Duration].
func DurationThreshold(name string, byDefault time.Duration, doc string) Threshold {
	return Threshold{Name: name, Doc: doc, byDefault: int64(byDefault), isDuration: true}
}

// Settings are the values of a detector's thresholds.
type Settings struct{ values map[string]int64 }

// Count returns the value of a [CountThreshold]. It panics if the detector declares no such threshold.
func (s Settings) Count(name string) int { return int(s.value(name)) }

// Duration returns the value of a [DurationThreshold]. It panics if the detector
// declares no such threshold.
func (s Settings) Duration(name string) time.Duration { return time.Duration(s.value(name)) }

func (s Settings) value(name string) int64 {
	value, declared := s.values[name]
	if !declared {
		panic("detectors: the threshold " + name + " is not declared")
	}
	return value
}

// Format writes a threshold's value as the config file takes it.
func (s Settings) Format(threshold Threshold) string {
	if !threshold.isDuration {
		return strconv.Itoa(s.Count(threshold.Name))
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(s.Duration(threshold.Name).String())
}

// Configure returns the detector's default settings, with overrides applied. overrides
// maps the names of thresholds to values as the config file spells them.
func (d *Detector) Configure(overrides map[string]string) (Settings, error) {
	settings := Settings{map[string]int64{}}
	var names []string
	for _, threshold := range d.Thresholds {
		settings.values[threshold.Name] = threshold.byDefault
		names = append(names, threshold.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		index := slices.Index(names, name)
		if index < 0 {
			return Settings{}, fmt.Errorf("%s has no threshold %q; `auditsift explain %[1]s` lists those it has", d.Name, name)
		}
		value, err := d.Thresholds[index].parse(overrides[name])
		if err != nil {
			return Settings{}, err
		}
		settings.values[name] = value
	}
	return settings, nil
}

func (t Threshold) parse(text string) (int64, error) {
	if t.isDuration {
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return 0, fmt.Errorf("%s must be a duration such as 30s or 10m, not %q", t.Name, text)
		}
		return int64(duration), nil
	}
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 {
		return 0, fmt.Errorf("%s must be a whole number from 1, not %q", t.Name, text)
	}
	return count, nil
}
