package decode

import (
	"encoding/json"
	"strings"
)

// auditRecord is the part of an audit.k8s.io Event that is decoded. Its strings
// point into the read buffer. A form that has a shape of its own is encoded
// through it, with empty fields left out as the API server leaves them.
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
	// Timestamp is all that the oldest logs have.
	Timestamp json.RawMessage `json:"timestamp,omitempty"`

	// OpenShift's ClusterLogForwarder adds these, and can overwrite Level.
	KubeLevel      string `json:"k8s_audit_level,omitempty"`
	OpenShiftLevel string `json:"openshift_audit_level,omitempty"`
	OpenShift      struct {
		ClusterID string `json:"cluster_id"`
	} `json:"openshift,omitzero"`

	shortcuts
}

// shortcuts are what scanning has found out on its way. Each only saves work.
type shortcuts struct {
	// isTame is set if every text is valid UTF-8, and no longer than a name can be.
	isTame bool
	// allWasWell is set if the annotations are known not to be notable.
	allWasWell bool
	// account is the component, if the user is a service account.
	account string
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

func (r *auditRecord) isAudit() bool {
	return r.Verb != "" && (r.AuditID != "" || strings.HasPrefix(r.APIVersion, "audit.k8s.io/") || r.Stage != "" && r.RequestURI != "")
}

// encode returns nil for a value that holds invalid raw JSON.
func encode[T any](value T) []byte {
	encoded, _ := json.Marshal(value)
	return encoded
}
