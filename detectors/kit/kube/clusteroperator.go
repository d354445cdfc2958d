package kube

import (
	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
)

// Condition is one entry in the status.conditions of an OpenShift ClusterOperator.
// LastTransitionTime is in RFC 3339, as the object gives it.
type Condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	LastTransitionTime string `json:"lastTransitionTime"`
}

var succeeded = detectors.Succeeded()

// ClusterOperatorBody returns the JSON that a successful write of a ClusterOperator
// was logged with, preferring the response. It returns nil for any other request,
// and for a nil one. Reads are left out, because they would show one change of
// condition once for each reader.
func ClusterOperatorBody(r *detectors.Request) []byte {
	if !r.GetCounted() || r.Resource != "clusteroperators" || r.Name == "" || r.Verb == "get" || !succeeded.Matches(r) {
		return nil
	}
	if len(r.ResponseBody) > 0 {
		return r.ResponseBody
	}
	return r.RequestBody
}

// ClusterOperatorConditions reads the conditions in a whole ClusterOperator, a
// merge patch or a JSON patch. It returns nil for anything else. From a JSON patch
// it can also return empty conditions, so check each one's Type.
func ClusterOperatorConditions(body []byte) (conditions []Condition) {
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
		if step.Op == "test" {
			continue
		}
		// A step's value is the list of conditions, the whole status or a single condition.
		var value struct {
			status
			Condition
		}
		err := json.Unmarshal(step.Value, &value.Conditions)
		if err != nil {
			err = json.Unmarshal(step.Value, &value)
		}
		if err == nil {
			conditions = append(conditions, value.Conditions...)
			conditions = append(conditions, value.Condition)
		}
	}
	return conditions
}

// ClusterOperatorTarget returns the target of a finding about the named ClusterOperator.
func ClusterOperatorTarget(name string, count int64) *detectors.Target {
	return &detectors.Target{ApiGroup: "config.openshift.io", Resource: "clusteroperators", Name: name, Count: count}
}
