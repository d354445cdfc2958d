package synth

import (
	"net/http"
	"time"
)

func replicaFight(fromMinute int) fault {
	return func(r *recording) {
		call := Call{
			User: "gitops/application-controller", Verb: "patch", Resource: "deployments.apps", Namespace: "shop", Name: "storefront",
			Request: `{"spec":{"replicas":2}}`,
		}
		r.onwards(minute(fromMinute), 30*time.Second, call)
		call.User, call.Request = "scaling/queue-scaler", `{"spec":{"replicas":6}}`
		r.onwards(minute(fromMinute)+12*time.Second, 30*time.Second, call)
	}
}

func missingRole(fromMinute int) fault {
	return func(r *recording) {
		r.onwards(minute(fromMinute), 40*time.Second, Call{
			User: "monitoring/metrics-agent", Verb: "list", Resource: "endpointslices.discovery.k8s.io", Code: http.StatusForbidden, Reason: "Forbidden",
			Message: `endpointslices.discovery.k8s.io is forbidden: User "system:serviceaccount:monitoring:metrics-agent" ` +
				`cannot list resource "endpointslices" in API group "discovery.k8s.io" at the cluster scope`,
			Annotations: map[string]string{"authorization.k8s.io/decision": "forbid"},
		})
	}
}

func expiredWebhook(fromMinute int) fault {
	return func(r *recording) {
		r.onwards(minute(fromMinute), 10*time.Second, Call{
			User: "kube-system/replicaset-controller", Verb: "create", Resource: "pods", Namespace: "checkout", Code: http.StatusInternalServerError,
			Message: `Internal error occurred: failed calling webhook "images.policy.example.com": failed to call webhook: ` +
				`Post "https://image-policy.policy.svc:443/validate": x509: certificate has expired or is not yet valid`,
		})
	}
}

// pollingExporter stops early enough to have ended.
func pollingExporter(r *recording) {
	r.audit().Repeat(10*time.Minute, 10*time.Second, 180, Call{User: "finops/cost-exporter", Verb: "list", Resource: "pods"})
}

func oldFlowSchemas(r *recording) {
	r.onwards(4*time.Minute, 10*time.Minute, Call{
		User: "platform/priority-tuner", Verb: "update", Resource: "flowschemas.flowcontrol.apiserver.k8s.io", Version: "v1beta1", Name: "batch-jobs",
		Annotations: map[string]string{"k8s.io/deprecated": "true", "k8s.io/removed-release": "1.26"},
	})
}
