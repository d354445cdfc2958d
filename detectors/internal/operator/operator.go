// Package operator reads the conditions of OpenShift's ClusterOperators.
package operator

import (
	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
)

// NamePattern is a regular expression's group for an operator's name.
const NamePattern = `([a-z0-9][a-z0-9-]*)`

// Condition is one of an operator's.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Since   string `json:"lastTransitionTime"`
}

var succeeded = detectors.Succeeded()

// Body returns a ClusterOperator's status as a request wrote it. Reads
// are left out: they would count one spell once for each reader.
func Body(r *detectors.Request) []byte {
	if !r.GetCounted() || r.Resource != "clusteroperators" || r.Name == "" || r.Verb == "get" || !succeeded.Matches(r) {
		return nil
	}
	if len(r.ResponseBody) > 0 {
		return r.ResponseBody
	}
	return r.RequestBody
}

// Conditions reads a whole ClusterOperator, a merge patch or a JSON patch.
func Conditions(body []byte) (conditions []Condition) {
	type status struct {
		Conditions []Condition `json:"conditions"`
	}
	var object struct {
		Status status `json:"status"`
	}
	if json.Unmarshal(body, &object) == nil {
		return object.Status.Conditions
	}
	var patch []struct {
		Op    string          `json:"op"`
		Value json.RawMessage `json:"value"`
	}
	if json.Unmarshal(body, &patch) != nil {
		return nil
	}
	for _, step := range patch {
		// The value is the status, the list of conditions or one of them.
		var value struct {
			status
			Condition
		}
		if step.Op != "test" && (json.Unmarshal(step.Value, &value.Conditions) == nil || json.Unmarshal(step.Value, &value) == nil) {
			conditions = append(append(conditions, value.Conditions...), value.Condition)
		}
	}
	return conditions
}

// Target is an operator's ClusterOperator.
func Target(name string, count int64) *detectors.Target {
	return &detectors.Target{ApiGroup: "config.openshift.io", Resource: "clusteroperators", Name: name, Count: count}
}
