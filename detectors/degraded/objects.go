package degraded

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/auditsift/auditsift/detectors/kit/kube"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// fromConditions returns the statement of an operator's Degraded condition, if that is True or False.
func fromConditions(name string, conditions []kube.Condition) []statement {
	for _, c := range conditions {
		if c.Type == "Degraded" && (c.Status == "True" || c.Status == "False") {
			text := "clusteroperator/" + name + " Degraded=" + c.Status + " (" + cmp.Or(c.Reason, "no reason") + ") " + c.Message
			return []statement{{operator: name, degraded: c.Status == "True", message: c.Message, text: strings.TrimSpace(text)}}
		}
	}
	return nil
}

func fromManifest(object *auditsiftv1.Object) []statement {
	var conditions []kube.Condition
	for _, c := range object.Conditions {
		conditions = append(conditions, kube.Condition{Type: c.Type, Status: c.Status, Reason: c.Reason, Message: c.Message})
	}
	return fromConditions(object.Name, conditions)
}

var statusDiff = regexp.MustCompile(`^clusteroperator/` + operatorNameGroup + ` diff (\{.*\})$`)

// fromDump reads conditions that an operator logged whole. library-go logs them as a JSON
// diff. Only the network operator logs them as YAML, and it does not name itself.
func fromDump(text string) []statement {
	if diff := statusDiff.FindStringSubmatch(text); diff != nil {
		return fromConditions(diff[1], kube.ClusterOperatorConditions([]byte(diff[2])))
	}
	_, dump, ok := strings.Cut(text, "Set ClusterOperator conditions:\n")
	if !ok {
		return nil
	}
	var conditions []kube.Condition
	if yaml.Unmarshal([]byte(dump), &conditions) != nil {
		return nil
	}
	return fromConditions("network", conditions)
}
