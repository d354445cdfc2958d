package synth

import (
	"net/http"
	"time"
)

func replicaFight(fromMinute int) demoFault {
	return func(r *demoLogs) {
		call := Call{
			User: "gitops/application-controller", Verb: "patch", Resource: "deployments.apps", Namespace: "shop", Name: "storefront",
			Request: `{"spec":{"replicas":2}}`,
		}
		r.repeatToEnd(minute(fromMinute), 30*time.Second, call)
		call.User = "scaling/queue-scaler"
		call.Request = `{"spec":{"replicas":6}}`
		r.repeatToEnd(minute(fromMinute)+12*time.Second, 30*time.Second, call)
	}
}

func missingRole(fromMinute int) demoFault {
	return func(r *demoLogs) {
		r.repeatToEnd(minute(fromMinute), 40*time.Second, Call{
			User: "monitoring/metrics-agent", Verb: "list", Resource: "endpointslices.discovery.k8s.io",
			Code: http.StatusForbidden, Reason: "Forbidden",
			Message: `endpointslices.discovery.k8s.io is forbidden: User "system:serviceaccount:monitoring:metrics-agent" ` +
				`cannot list resource "endpointslices" in API group "discovery.k8s.io" at the cluster scope`,
			Annotations: map[string]string{"authorization.k8s.io/decision": "forbid"},
		})
	}
}

func expiredWebhook(fromMinute int) demoFault {
	return func(r *demoLogs) {
		r.repeatToEnd(minute(fromMinute), 10*time.Second, Call{
			User: "kube-system/replicaset-controller", Verb: "create", Resource: "pods", Namespace: "checkout", Code: http.StatusInternalServerError,
			Message: `Internal error occurred: failed calling webhook "images.policy.example.com": failed to call webhook: ` +
				`Post "https://image-policy.policy.svc:443/validate": x509: certificate has expired or is not yet valid`,
		})
	}
}

// pollingExporter adds a fault that stops early enough for its finding to have ended.
func pollingExporter(r *demoLogs) {
	r.audit().Repeat(10*time.Minute, 10*time.Second, 180, Call{User: "finops/cost-exporter", Verb: "list", Resource: "pods"})
}

func oldFlowSchemas(r *demoLogs) {
	r.repeatToEnd(4*time.Minute, 10*time.Minute, Call{
		User: "platform/priority-tuner", Verb: "update", Resource: "flowschemas.flowcontrol.apiserver.k8s.io", Version: "v1beta1", Name: "batch-jobs",
		Annotations: map[string]string{"k8s.io/deprecated": "true", "k8s.io/removed-release": "1.26"},
	})
}
