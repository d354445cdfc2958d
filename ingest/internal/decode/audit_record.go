package decode

import (
	"encoding/json"
	"strings"
)

// auditRecord is the part of an audit.k8s.io Event that is decoded. Its strings point into the read buffer.
// A format with a shape of its own, such as Cloud Logging's, is rewritten by encoding an auditRecord, so the
// tags leave out the empty fields that the API server leaves out.
//
// A field that is added here must also be added to [scanner.scanAudit].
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
			Pod [1]string `json:"authentication.kubernetes.io/pod-name"`
		} `json:"extra,omitzero"`
	} `json:"user"`
	ImpersonatedUser struct {
		Username string `json:"username"`
	} `json:"impersonatedUser,omitzero"`
	SourceIPs      [1]string       `json:"sourceIPs,omitzero"`
	UserAgent      string          `json:"userAgent,omitempty"`
	ObjectRef      objectRef       `json:"objectRef,omitzero"`
	ResponseStatus responseStatus  `json:"responseStatus"`
	RequestObject  json.RawMessage `json:"requestObject,omitempty"`
	ResponseObject json.RawMessage `json:"responseObject,omitempty"`
	ReceivedAt     string          `json:"requestReceivedTimestamp"`
	StageAt        string          `json:"stageTimestamp"`
	Annotations    json.RawMessage `json:"annotations,omitempty"`
	// Timestamp is the only time that the oldest audit logs have.
	Timestamp json.RawMessage `json:"timestamp,omitempty"`

	// OpenShift's ClusterLogForwarder adds the following fields, and can overwrite Level.
	KubeLevel      string `json:"k8s_audit_level,omitempty"`
	OpenShiftLevel string `json:"openshift_audit_level,omitempty"`
	OpenShift      struct {
		ClusterID string `json:"cluster_id"`
	} `json:"openshift,omitzero"`

	shortcuts
}

// shortcuts are facts that the scanner finds out on its way. They only save work: with the zero
// value, a record gives the same event.
type shortcuts struct {
	// hasValidTexts is set if every text is valid UTF-8, and no longer than maxNameBytes.
	hasValidTexts bool
	// hasRoutineAnnotations is set if [hasNotableAnnotation] is known to be false.
	hasRoutineAnnotations bool
	// accountComponent is the component's name, if the user is known to be a service account.
	accountComponent string
}

type objectRef struct {
	Resource        string `json:"resource,omitempty"`
	Subresource     string `json:"subresource,omitempty"`
	Namespace       string `json:"namespace,omitempty"`
	Name            string `json:"name,omitempty"`
	APIGroup        string `json:"apiGroup,omitempty"`
	APIVersion      string `json:"apiVersion,omitempty"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

type responseStatus struct {
	Code    int32  `json:"code"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	Details struct {
		Name string `json:"name"`
	} `json:"details,omitzero"`
}

// isAudit reports whether enough fields are set to tell the record from any other JSON object.
func (r *auditRecord) isAudit() bool {
	return r.Verb != "" && (r.AuditID != "" || strings.HasPrefix(r.APIVersion, "audit.k8s.io/") || r.Stage != "" && r.RequestURI != "")
}

// encodeJSON returns the JSON for a value, or nil if the value holds invalid raw JSON.
func encodeJSON[T any](value T) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}
