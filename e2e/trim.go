package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// auditRecord has the fields of an audit event that a recording keeps.
type auditRecord struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	Level      string `json:"level"`
	AuditID    string `json:"auditID"`
	Stage      string `json:"stage"`
	RequestURI string `json:"requestURI"`
	Verb       string `json:"verb"`
	User       struct {
		Username string `json:"username,omitempty"`
		Extra    struct {
			Pod []string `json:"authentication.kubernetes.io/pod-name"`
		} `json:"extra,omitzero"`
	} `json:"user"`
	SourceIPs      []string          `json:"sourceIPs,omitempty"`
	UserAgent      string            `json:"userAgent,omitempty"`
	ObjectRef      objectRef         `json:"objectRef,omitzero"`
	ResponseStatus responseStatus    `json:"responseStatus,omitzero"`
	RequestObject  json.RawMessage   `json:"requestObject,omitempty"`
	ResponseObject json.RawMessage   `json:"responseObject,omitempty"`
	ReceivedAt     string            `json:"requestReceivedTimestamp"`
	StageAt        string            `json:"stageTimestamp"`
	Annotations    map[string]string `json:"annotations,omitempty"`
}

type objectRef struct {
	Resource        string `json:"resource,omitempty"`
	Namespace       string `json:"namespace,omitempty"`
	Name            string `json:"name,omitempty"`
	APIGroup        string `json:"apiGroup,omitempty"`
	APIVersion      string `json:"apiVersion,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Subresource     string `json:"subresource,omitempty"`
}

type responseStatus struct {
	Status  string `json:"status,omitempty"`
	Message string `json:"message,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Details struct {
		Name string `json:"name"`
	} `json:"details,omitzero"`
	Code int `json:"code"`
}

// largestBody is above any body that a fault sends. The audit policy has
// already left out managedFields.
const largestBody = 4096

var (
	keptAnnotationPrefixes = []string{"authorization.k8s.io/decision", "k8s.io/deprecated", "k8s.io/removed-release", "failed-open."}
	// signedToken is a service account's: three base64 parts, the first two of them JSON.
	signedToken = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.`)
)

// trimLog keeps every complete record, with only what detectors read. It fails
// rather than pass on a token or one of the private strings.
func trimLog(whole []byte, hostname string, private []string) ([]byte, error) {
	// The stock programs put the host's name in their leases and Events.
	anonymizer := strings.NewReplacer(
		`"`+hostname+`_`, `"control-plane_`,
		`"kubernetes.io/hostname":"`+hostname+`"`, `"kubernetes.io/hostname":"control-plane"`,
		`"default-scheduler-`+hostname+`"`, `"default-scheduler-control-plane"`)
	var trimmed []byte
	number := 0
	for line := range bytes.Lines(whole) {
		number++
		// The API server can be killed in mid-line.
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		kept, err := trimRecord(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if signedToken.MatchString(kept) || slices.ContainsFunc(private, func(text string) bool { return strings.Contains(kept, text) }) {
			return nil, fmt.Errorf("line %d holds a token or a local path; --keep saves the log", number)
		}
		trimmed = fmt.Appendln(trimmed, anonymizer.Replace(kept))
	}
	return trimmed, nil
}

func trimRecord(line []byte) (string, error) {
	var event auditRecord
	if err := json.Unmarshal(line, &event); err != nil {
		return "", err
	}
	for _, body := range []*json.RawMessage{&event.RequestObject, &event.ResponseObject} {
		if len(*body) > largestBody {
			*body = nil
		}
	}
	maps.DeleteFunc(event.Annotations, func(key, _ string) bool {
		return !slices.ContainsFunc(keptAnnotationPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	kept, err := json.Marshal(event)
	return string(kept), err
}
