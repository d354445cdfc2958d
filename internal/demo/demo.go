// Package demo generates the recording that `auditsift demo` ships: a small
// fleet with the five founding bugs in it, among ordinary traffic and near
// misses that must stay quiet.
package demo

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/auditsift/auditsift/internal/synth"
)

// Cluster is one cluster's recording.
type Cluster struct {
	Name   string
	Labels map[string]string
}

const length = 45 * time.Minute

// Write puts a folder with each cluster's name under root. The logs stop at end.
func Write(root string, end time.Time) ([]Cluster, error) {
	var clusters []Cluster
	for _, plan := range []struct {
		name, platform, version string
		faults                  []func(*recording)
	}{
		{"prod-eu-1", "aws", "4.13.8", []func(*recording){absentConfigMap, reviewedHealthCheck, degradedNetwork}},
		{"prod-us-2", "aws", "4.13.11", []func(*recording){absentConfigMap, reviewedHealthCheck}},
		{"hosted-7", "aws", "4.14.2", []func(*recording){absentConfigMap, blindCreates}},
		{"install-ci", "aws", "4.13.11", []func(*recording){earlyReplacement, degradedInstall}},
		{"staging", "gcp", "4.15.3", nil},
	} {
		logs := &recording{origin: end.Add(-length), files: map[string]*synth.Log{}}
		ordinaryTraffic(logs)
		for _, fault := range plan.faults {
			fault(logs)
		}
		for name, log := range logs.files {
			path := filepath.Join(root, plan.name, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
				return nil, err
			}
			if err := os.WriteFile(path, []byte(log.String()), 0o600); err != nil {
				return nil, err
			}
		}
		clusters = append(clusters, Cluster{plan.name, map[string]string{"platform": plan.platform, "version": plan.version}})
	}
	return clusters, nil
}

type recording struct {
	origin time.Time
	files  map[string]*synth.Log
}

func (r *recording) file(name string) *synth.Log {
	if r.files[name] == nil {
		r.files[name] = &synth.Log{Origin: r.origin}
	}
	return r.files[name]
}

func (r *recording) audit() *synth.Log { return r.file("audit.log") }

// throughout repeats a call for the length of the recording.
func (r *recording) throughout(from, every time.Duration, call synth.Call) {
	r.audit().Repeat(from, every, int((length-from)/every)+1, call)
}

func ordinaryTraffic(r *recording) {
	for i := range 3 {
		node := fmt.Sprintf("node-%d", i)
		r.throughout(time.Duration(i)*3100*time.Millisecond, 10*time.Second, synth.Call{
			User: "system:node:" + node, Agent: "kubelet/v1.26.7", Verb: "update",
			Resource: "leases.coordination.k8s.io", Namespace: "kube-node-lease", Name: node,
		})
	}
	r.throughout(2*time.Second, 30*time.Second, synth.Review("openshift-dns/dns", "/metrics"))
	r.audit().Call(5*time.Second, synth.Review("openshift-console-operator/console-operator", "/healthz"))
	r.audit().Call(6*time.Second, synth.Call{User: "shop/storefront", Verb: "create", Resource: "configmaps", Namespace: "shop", Name: "settings", Code: http.StatusConflict})

	certificate := synth.Call{User: "shop/storefront", Verb: "get", Resource: "secrets", Namespace: "shop", Name: "tls", Code: http.StatusNotFound}
	r.audit().Repeat(time.Minute, 5*time.Second, 36, certificate)
	certificate.Code = http.StatusOK
	r.audit().Call(4*time.Minute, certificate)

	r.file("openshift-dns-operator/current.log").Klog(9*time.Minute, "leaderelection.go:330",
		`error retrieving resource lock: Get "https://172.30.0.1:443/apis/coordination.k8s.io/v1/namespaces/openshift-dns-operator/leases/lock": dial tcp 172.30.0.1:443: connect: connection refused`)
}

func blindCreates(r *recording) {
	for _, object := range []struct{ resource, name string }{
		{"storages.operator.openshift.io", "cluster"}, {"csisnapshotcontrollers.operator.openshift.io", "cluster"},
	} {
		for burst := 20 * time.Second; burst < length; burst += 47 * time.Second {
			r.audit().Repeat(burst, 35*time.Millisecond, 3, synth.Call{
				User: "system:admin", Agent: "hosted-cluster-config-operator-manager", Verb: "create",
				Resource: object.resource, Name: object.name, Code: http.StatusConflict,
			})
		}
	}
}

func absentConfigMap(r *recording) {
	call := synth.Call{
		User: "openshift-cluster-csi-drivers/aws-ebs-csi-driver-operator", Verb: "get",
		Resource: "configmaps", Namespace: "openshift-config-managed", Name: "kube-cloud-config", Code: http.StatusNotFound,
	}
	r.throughout(11*time.Second, time.Minute, call)
	call.Verb, call.Namespace = "delete", "openshift-cluster-csi-drivers"
	r.throughout(11*time.Second+8*time.Millisecond, time.Minute, call)
}

func reviewedHealthCheck(r *recording) {
	r.throughout(7*time.Second, 15*time.Second, synth.Review("openshift-cluster-storage-operator/cluster-storage-operator", "/readyz"))
}

const applyFailure = `Error while updating operator configuration: could not apply (/v1, Kind=Service) openshift-ovn-kubernetes/ovnkube-db: ` +
	`Patch "https://api-int.demo.example.com:6443/api/v1/namespaces/openshift-ovn-kubernetes/services/ovnkube-db": `

func degradedNetwork(r *recording) {
	log := r.file("openshift-network-operator/current.log")
	const changed = "Status for clusteroperator/network changed: Degraded changed from %s (%q)"
	log.Klog(9*time.Minute, "event.go:285", fmt.Sprintf(changed, "False to True", applyFailure+"dial tcp 10.0.62.14:6443: connect: connection refused"))
	log.Klog(12*time.Minute+10*time.Second, "event.go:285", fmt.Sprintf(changed, "True to False", "All is well"))
}

func degradedInstall(r *recording) {
	log := r.file("openshift_install.log")
	message := "Cluster operator network Degraded is True with ApplyOperatorConfig: " + applyFailure + "read tcp 10.0.18.7:40112->10.0.62.90:6443: read: connection reset by peer"
	log.Line(length, fmt.Sprintf("time=%q level=error msg=%q", log.At(length).Format(time.RFC3339), message))
}

func earlyReplacement(r *recording) {
	const (
		at      = 14 * time.Minute
		machine = "install-ci-q8w4n-master-0"
		hooks   = "machinedeletionhooks.go:137"
	)
	r.audit().Call(at, synth.Call{
		User: "openshift-machine-api/control-plane-machine-set-operator", Verb: "delete",
		Resource: "machines.machine.openshift.io", Version: "v1beta1", Namespace: "openshift-machine-api", Name: machine,
	})
	r.file("openshift-etcd-operator/current.log").
		Klog(at+time.Second, hooks, synth.Members("etcd-bootstrap", "ip-10-0-17-5", "ip-10-0-41-88", "ip-10-0-73-19")).
		Klog(at+2*time.Second, "bootstrap_teardown_controller.go:140", "cluster-bootstrap is not yet finished - ConfigMap 'kube-system/bootstrap' not found").
		Klog(at+6*time.Second, hooks, synth.Members("etcd-bootstrap", "ip-10-0-41-88", "ip-10-0-73-19")).
		Klog(at+9*time.Second, hooks, "successfully removed the deletion hook from machine "+machine)
}
