package synth

import (
	"fmt"
	"net/http"
	"time"
)

// addOrdinaryTraffic adds healthy traffic and near misses. There is far less than in a real cluster, so that the demo starts at once.
func addOrdinaryTraffic(r *demoLogs) {
	for i := range 3 {
		node := fmt.Sprintf("node-%d", i)
		r.repeatToEnd(time.Duration(i)*20*time.Second, time.Minute, Call{
			User: "system:node:" + node, Agent: "kubelet/v1.26.7", Verb: "update",
			Resource: "leases.coordination.k8s.io", Namespace: "kube-node-lease", Name: node,
		})
	}
	r.audit().Call(time.Second, Call{User: "shop/storefront", Verb: "watch", Resource: "services", Namespace: "shop", Stage: "ResponseStarted"})

	scrape := Review("openshift-dns/dns", "/metrics")
	probe := Review("openshift-console-operator/console-operator", "/healthz")
	if r.withoutBodies {
		scrape.Request = ""
		probe.Request = ""
	}
	r.repeatToEnd(2*time.Second, 5*time.Minute, scrape)
	r.audit().Call(5*time.Second, probe)
	r.audit().Call(6*time.Second, Call{
		User: "shop/storefront", Verb: "create", Resource: "configmaps", Namespace: "shop", Name: "settings", Code: http.StatusConflict,
	})

	certificate := Call{User: "shop/storefront", Verb: "get", Resource: "secrets", Namespace: "shop", Name: "tls", Code: http.StatusNotFound}
	r.audit().Repeat(time.Minute, 5*time.Second, 36, certificate)
	certificate.Code = http.StatusOK
	r.audit().Call(4*time.Minute, certificate)

	r.file("openshift-dns-operator/current.log").Klog(9*time.Minute, "leaderelection.go:330",
		`error retrieving resource lock: Get "https://172.30.0.1:443/apis/coordination.k8s.io/v1/namespaces/openshift-dns-operator/leases/lock": `+
			`dial tcp 172.30.0.1:443: connect: connection refused`)
}
