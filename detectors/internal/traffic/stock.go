// Package traffic knows the kinds of caller and request that several built-in
// detectors must tell apart in the same way.
package traffic

import (
	"slices"
	"strings"
)

// stockControllers are the service accounts in kube-system that Kubernetes' own
// RBAC bootstrap policy gives a role to.
var stockControllers = []string{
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

// IsStock reports whether a component is part of Kubernetes' control plane. What
// those do successfully is mostly what others have asked for.
func IsStock(component string) bool {
	if account, ok := strings.CutPrefix(component, "kube-system/"); ok {
		return slices.Contains(stockControllers, account)
	}
	switch component {
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler",
		"system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:kube-aggregator", "system:aggregator",
		"hyperkube", "k3s": // These hold the whole control plane in one program.
		return true
	}
	return false
}

// IsNotStock is for a pattern's Callers.
func IsNotStock(component string) bool { return !IsStock(component) }

// Kubelet is the component of every node.
const Kubelet = "kubelet"

// RunsWorkloads reports whether a component is, or can be, one of the stock
// controllers that act for every pod of a workload.
func RunsWorkloads(component string) bool {
	account, isAccount := strings.CutPrefix(component, "kube-system/")
	return IsStock(component) && (!isAccount || slices.Contains([]string{
		"cronjob-controller", "daemon-set-controller", "deployment-controller", "job-controller",
		"replicaset-controller", "replication-controller", "statefulset-controller",
	}, account))
}
