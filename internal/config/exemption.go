package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// Exemption keeps accepted behaviour out of findings. Every field that is set
// must match, with * for any text.
type Exemption struct {
	Detector  string `yaml:"detector"`
	Component string `yaml:"component"`
	Resource  string `yaml:"resource"`
	Namespace string `yaml:"namespace"`
	Name      string `yaml:"name"`
	// Reason explains the exemption in reports. It takes no part in matching.
	Reason string `yaml:"reason"`
}

// ParseExemption reads an exemption as a flag gives it: KEY=VALUE pairs with commas
// between them. Only the reason can itself contain commas.
func ParseExemption(text string) (e Exemption, err error) {
	fields := map[string]*string{
		"detector": &e.Detector, "component": &e.Component, "resource": &e.Resource,
		"namespace": &e.Namespace, "name": &e.Name, "reason": &e.Reason,
	}
	var last *string
	for pair := range strings.SplitSeq(text, ",") {
		key, value, isPair := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch field := fields[key]; {
		case !isPair && last == &e.Reason:
			e.Reason += "," + pair
		case !isPair || field == nil:
			return e, fmt.Errorf("%q must be KEY=VALUE, where KEY is detector, component, resource, namespace, name or reason", pair)
		case value == "":
			return e, fmt.Errorf("%s has no value", key)
		case *field != "":
			return e, fmt.Errorf("%s is given twice; repeat the flag for a second exemption", key)
		default:
			*field = value
			last = field
		}
	}
	return e, e.validate()
}

func (e Exemption) validate() error {
	if e == (Exemption{Reason: e.Reason}) {
		return errors.New("an exemption needs at least one of detector, component, resource, namespace and name")
	}
	return nil
}

// AppliesTo reports whether the exemption is for a detector.
func (e Exemption) AppliesTo(detector string) bool { return GlobAllows(e.Detector, detector) }

// Covers reports whether a component's requests on a target are exempt. With a nil
// target, it reports whether everything that the component does is exempt. A name of
// two components, "a + b", is covered if either of them is.
func (e Exemption) Covers(component string, target *auditsiftv1.Target) bool {
	if !GlobAllowsComponent(e.Component, component) {
		return false
	}
	if target == nil {
		return e.Resource+e.Namespace+e.Name == ""
	}
	return GlobAllows(e.Resource, resourceSpellings(target)...) &&
		GlobAllows(e.Namespace, target.Namespace) && GlobAllows(e.Name, cmp.Or(target.Name, target.Path))
}

// resourceSpellings returns a target's resource with and without its group and subresource.
func resourceSpellings(target *auditsiftv1.Target) []string {
	names := []string{target.Resource}
	if target.ApiGroup != "" {
		names = append(names, target.Resource+"."+target.ApiGroup)
	}
	if target.Subresource != "" {
		for _, name := range names {
			names = append(names, name+"/"+target.Subresource)
		}
	}
	return names
}
