package degraded

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/segmentio/encoding/json"

	"github.com/auditsift/auditsift/detectors"
)

type statusCondition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

var succeeded = detectors.Succeeded()

// operatorBody returns a ClusterOperator's status as a request wrote it. Reads
// are left out: they would count one spell once for each reader.
func operatorBody(r *detectors.Request) []byte {
	if !r.GetCounted() || r.Resource != "clusteroperators" || r.Name == "" || r.Verb == "get" || !succeeded.Matches(r) {
		return nil
	}
	if len(r.ResponseBody) > 0 {
		return r.ResponseBody
	}
	return r.RequestBody
}

// fromObject reads a whole ClusterOperator, a merge patch or a JSON patch.
func fromObject(operator string, body []byte) []statement {
	type status struct {
		Conditions []statusCondition `json:"conditions"`
	}
	var object struct {
		Status status `json:"status"`
	}
	if json.Unmarshal(body, &object) == nil {
		return fromConditions(operator, object.Status.Conditions)
	}
	var patch []struct {
		Op    string          `json:"op"`
		Value json.RawMessage `json:"value"`
	}
	if json.Unmarshal(body, &patch) != nil {
		return nil
	}
	var conditions []statusCondition
	for _, step := range patch {
		// The value is the status, the list of conditions or one of them.
		var value struct {
			status
			statusCondition
		}
		if step.Op != "test" && (json.Unmarshal(step.Value, &value.Conditions) == nil || json.Unmarshal(step.Value, &value) == nil) {
			conditions = append(append(conditions, value.Conditions...), value.statusCondition)
		}
	}
	return fromConditions(operator, conditions)
}

func fromConditions(operator string, conditions []statusCondition) []statement {
	for _, c := range conditions {
		if c.Type == "Degraded" && (c.Status == "True" || c.Status == "False") {
			text := "clusteroperator/" + operator + " Degraded=" + c.Status + " (" + cmp.Or(c.Reason, "no reason") + ") " + c.Message
			return []statement{{operator: operator, degraded: c.Status == "True", message: c.Message, text: strings.TrimSpace(text)}}
		}
	}
	return nil
}

var statusDiff = regexp.MustCompile(`^clusteroperator/` + namePattern + ` diff (\{.*\})$`)

// fromDump reads conditions that an operator logged whole: library-go as a JSON
// diff, and the network operator, alone and without naming itself, as YAML.
func fromDump(text string) []statement {
	if diff := statusDiff.FindStringSubmatch(text); diff != nil {
		return fromObject(diff[1], []byte(diff[2]))
	}
	_, dump, ok := strings.Cut(text, "Set ClusterOperator conditions:\n")
	if !ok {
		return nil
	}
	var conditions []statusCondition
	if yaml.Unmarshal([]byte(dump), &conditions) != nil {
		return nil
	}
	return fromConditions("network", conditions)
}
