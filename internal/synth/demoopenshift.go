package synth

import (
	"fmt"
	"net/http"
	"time"
)

func blindCreates(r *demoLogs) {
	for _, object := range []struct{ resource, name string }{
		{"storages.operator.openshift.io", "cluster"}, {"csisnapshotcontrollers.operator.openshift.io", "cluster"},
	} {
		for burst := 75*time.Minute + 20*time.Second; burst < demoLength; burst += 47 * time.Second {
			r.audit().Repeat(burst, 35*time.Millisecond, 3, Call{
				User: "system:admin", Agent: "hosted-cluster-config-operator-manager", Verb: "create",
				Resource: object.resource, Name: object.name, Code: http.StatusConflict,
			})
		}
	}
}

func absentConfigMap(r *demoLogs) {
	call := Call{
		User: "openshift-cluster-csi-drivers/aws-ebs-csi-driver-operator", Verb: "get",
		Resource: "configmaps", Namespace: "openshift-config-managed", Name: "kube-cloud-config", Code: http.StatusNotFound,
	}
	r.repeatToEnd(11*time.Second, time.Minute, call)
	call.Verb = "delete"
	call.Namespace = "openshift-cluster-csi-drivers"
	r.repeatToEnd(11*time.Second+8*time.Millisecond, time.Minute, call)
}

func reviewedHealthCheck(fromMinute int) demoFault {
	return func(r *demoLogs) {
		review := Review("openshift-cluster-storage-operator/cluster-storage-operator", "/readyz")
		r.repeatToEnd(minute(fromMinute)+7*time.Second, 15*time.Second, review)
	}
}

const applyFailure = `Error while updating operator configuration: could not apply (/v1, Kind=Service) openshift-ovn-kubernetes/ovnkube-db: ` +
	`Patch "https://api-int.demo.example.com:6443/api/v1/namespaces/openshift-ovn-kubernetes/services/ovnkube-db": `

func degradedNetwork(r *demoLogs) {
	log := r.file("openshift-network-operator/current.log")
	const changed = "Status for clusteroperator/network changed: Degraded changed from %s (%q)"
	const cause = applyFailure + "dial tcp 10.0.62.14:6443: connect: connection refused"
	log.Klog(84*time.Minute, "event.go:285", fmt.Sprintf(changed, "False to True", cause))
	log.Klog(87*time.Minute+10*time.Second, "event.go:285", fmt.Sprintf(changed, "True to False", "All is well"))
}

func degradedInstall(r *demoLogs) {
	log := r.file("openshift_install.log")
	message := "Cluster operator network Degraded is True with ApplyOperatorConfig: " + applyFailure +
		"read tcp 10.0.18.7:40112->10.0.62.90:6443: read: connection reset by peer"
	log.Line(demoLength, fmt.Sprintf("time=%q level=error msg=%q", log.At(demoLength).Format(time.RFC3339), message))
}

func earlyReplacement(r *demoLogs) {
	const (
		at      = 89 * time.Minute
		machine = "install-ci-q8w4n-master-0"
		hooks   = "machinedeletionhooks.go:137"
	)
	r.audit().Call(at, Call{
		User: "openshift-machine-api/control-plane-machine-set-operator", Verb: "delete",
		Resource: "machines.machine.openshift.io", Version: "v1beta1", Namespace: "openshift-machine-api", Name: machine,
	})
	r.file("openshift-etcd-operator/current.log").
		Klog(at+time.Second, hooks, Members("etcd-bootstrap", "ip-10-0-17-5", "ip-10-0-41-88", "ip-10-0-73-19")).
		Klog(at+2*time.Second, "bootstrap_teardown_controller.go:140",
			"cluster-bootstrap is not yet finished - ConfigMap 'kube-system/bootstrap' not found").
		Klog(at+6*time.Second, hooks, Members("etcd-bootstrap", "ip-10-0-41-88", "ip-10-0-73-19")).
		Klog(at+9*time.Second, hooks, "successfully removed the deletion hook from machine "+machine)
}
