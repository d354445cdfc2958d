package kube

import (
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/finding"
)

// controlPlaneAccounts are the service accounts in kube-system that Kubernetes'
// own RBAC bootstrap policy gives a role to.
var controlPlaneAccounts = []string{
	"attachdetach-controller", "bootstrap-signer", "certificate-controller", "clusterrole-aggregation-controller",
	"cronjob-controller", "daemon-set-controller", "deployment-controller", "device-taint-eviction-controller",
	"disruption-controller", "endpoint-controller", "endpointslice-controller", "endpointslicemirroring-controller",
	"ephemeral-volume-controller", "expand-controller", "generic-garbage-collector", "horizontal-pod-autoscaler",
	"job-controller", "legacy-service-account-token-cleaner", "namespace-controller", "node-controller",
	"persistent-volume-binder", "pod-garbage-collector", "pv-protection-controller", "pvc-protection-controller",
	"replicaset-controller", "replication-controller", "resource-claim-controller", "resourcequota-controller",
	"root-ca-cert-publisher", "route-controller", "selinux-warning-controller", "service-account-controller",
	"service-cidrs-controller", "service-controller", "statefulset-controller", "storage-version-migrator-controller",
	"token-cleaner", "ttl-after-finished-controller", "ttl-controller", "validatingadmissionpolicy-status-controller",
	"volumeattributesclass-protection-controller",
}

// IsControlPlane reports whether a component is part of Kubernetes' own control
// plane: the API server, the scheduler, the controller manager or one of its
// controllers. The manual calls these "stock" components. Their successful
// requests mostly carry out what others have asked for. A kubelet is not one of them.
func IsControlPlane(component string) bool {
	if account, ok := strings.CutPrefix(component, "kube-system/"); ok {
		return slices.Contains(controlPlaneAccounts, account)
	}
	switch component {
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler",
		"system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:kube-aggregator", "system:aggregator",
		"hyperkube", "k3s": // These hold the whole control plane in one program.
		return true
	}
	return false
}

// IsNotControlPlane is the opposite of [IsControlPlane], for a pattern's Callers.
func IsNotControlPlane(component string) bool { return !IsControlPlane(component) }

// Kubelet is the one component that the requests of all nodes are counted under.
const Kubelet = "kubelet"

// workloadAccounts are the control-plane accounts that act for every pod of a workload.
var workloadAccounts = []string{
	"cronjob-controller", "daemon-set-controller", "deployment-controller", "job-controller",
	"replicaset-controller", "replication-controller", "statefulset-controller",
}

// IsWorkloadController reports whether a component is one of the control plane's
// controllers that act for every pod of a workload, such as the Deployment
// controller. It is also true of a control-plane program that has no service
// account, because those controllers may run inside it.
func IsWorkloadController(component string) bool {
	account, isAccount := strings.CutPrefix(component, "kube-system/")
	return IsControlPlane(component) && (!isAccount || slices.Contains(workloadAccounts, account))
}

// JointComponent returns the Component of a finding that blames several
// components together: their names, sorted and without repeats, as "a + b".
func JointComponent(components ...string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(components))), " + ")
}

// AnyCallerIn returns a Component for a reference to another finding, which matches
// every service account of a namespace. It is for a pod whose account is not known.
func AnyCallerIn(namespace string) string { return finding.AnyCallerIn(namespace) }

// WorkloadOfPod returns what a pod's name has in common with the names of its
// replicas and successors: "web-7d9f8b6c5-x2k4p" gives "web".
func WorkloadOfPod(pod string) string { return audit.WorkloadOfPod(pod, "", "") }

// ComponentOfWorkload returns the component that a workload's pod logs are
// counted under. The namespace can be empty if it is not known.
func ComponentOfWorkload(namespace, workload string) string {
	return audit.ComponentOfWorkload(namespace, workload)
}
