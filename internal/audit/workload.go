package audit

import (
	"regexp"
	"strings"
)

// GeneratedChar matches a character of a generateName suffix or of a ReplicaSet's hash. These have no vowels.
const GeneratedChar = `[bcdfghjklmnpqrstvwxz2456789]`

// deploymentSuffix ends the name of a Deployment's pod, or of a CronJob's, whose Job is named for its minute.
var deploymentSuffix = regexp.MustCompile(`-(?:` + GeneratedChar + `{6,10}|[0-9a-f]{8,10})-[a-z0-9]{5}$`)

// podSuffixes match what controllers add to a workload's name. The first match is replaced with its
// first group, which is empty unless the pattern has to match the workload's name too.
var podSuffixes = []*regexp.Regexp{
	deploymentSuffix,
	// A name of 63 characters has lost the end of its hash or minute, and the dash after it.
	regexp.MustCompile(`^(.{47,57})-(?:` + GeneratedChar + `{0,10}|\d{5,8})` + GeneratedChar + `{5}$`),
	// A DaemonSet's pod, or a Job's. An indexed Job's has its index too.
	regexp.MustCompile(`(?:-\d{8,10})?(?:-\d+)?-` + GeneratedChar + `{5}$`),
	// A workload's own name can fill the 58 characters that come before the random ones.
	regexp.MustCompile(`^(.{58})` + GeneratedChar + `{5}$`),
}

const numberedNode = `(?:master|worker|control-plane)-?\d+`

// nodeSuffix matches the end of a static pod's name, for nodes that are named in a usual way. It does not
// match a bare master-0, because the pods of a StatefulSet such as redis-master end the same way.
var nodeSuffix = regexp.MustCompile(`-(?:ip-\d+-\d+-\d+-\d+|` + numberedNode + `\.|[^-]*\.).*$`)

var (
	numberedNodeName   = regexp.MustCompile(`^` + numberedNode + `$`)
	numberedNodeSuffix = regexp.MustCompile(`-` + numberedNode + `$`)
	ordinalSuffix      = regexp.MustCompile(`-\d+$`)
	digestSuffix       = regexp.MustCompile(`-[0-9a-f]{12,}$`)
)

// staticPods are the control plane's static pods. Each is named for its node, whatever the node is called.
var staticPods = []string{
	"kube-apiserver", "kube-controller-manager", "kube-scheduler", "openshift-kube-scheduler",
	"kube-proxy", "kube-vip", "cloud-controller-manager", "etcd",
}

// WorkloadOfPod returns the part of a pod's name that the pod shares with its replicas and successors, such as web
// for web-7d9c6b5f4d-x2x9k. container and node can be empty. Fingerprints are made from the result,
// so the result for a given pod must never change.
func WorkloadOfPod(pod, container, node string) string {
	if name, isStatic := strings.CutSuffix(pod, "-"+node); isStatic && node != "" {
		return ordinalSuffix.ReplaceAllString(name, "")
	}
	for _, name := range staticPods {
		if isStaticPod(name, pod, container) {
			return name
		}
	}
	for _, suffix := range podSuffixes {
		if suffix.MatchString(pod) {
			return withoutDigest(suffix.ReplaceAllString(pod, "$1"))
		}
	}
	withoutNode := nodeSuffix.ReplaceAllString(pod, "")
	return withoutDigest(ordinalSuffix.ReplaceAllString(withoutNode, ""))
}

// isStaticPod reports whether a pod is the static pod with the given name, and not another workload whose name starts the same.
func isStaticPod(name, pod, container string) bool {
	node, hasPrefix := strings.CutPrefix(pod, name+"-")
	if !hasPrefix {
		return false
	}
	if numberedNodeName.MatchString(node) {
		return true
	}
	isMainContainer := container == strings.TrimPrefix(name, "openshift-") || container == "" && strings.HasPrefix(name, "kube-")
	return isMainContainer && !deploymentSuffix.MatchString(pod) && !isEtcdStatefulSetPod(pod)
}

// isEtcdStatefulSetPod reports whether a pod belongs to a StatefulSet such as etcd-events, whose container
// has the same name as the static pod's.
func isEtcdStatefulSetPod(pod string) bool {
	return strings.HasPrefix(pod, "etcd-") && ordinalSuffix.MatchString(pod) &&
		!nodeSuffix.MatchString(pod) && !numberedNodeSuffix.MatchString(pod)
}

// withoutDigest removes the hash that an operator adds to a name for a revision or a node.
func withoutDigest(name string) string { return digestSuffix.ReplaceAllString(name, "") }
