package audit

import (
	"regexp"
	"strings"
)

// generated is the alphabet of generateName and of a ReplicaSet's hash. It has no vowels.
const generated = `[bcdfghjklmnpqrstvwxz2456789]`

// podSuffixes are what controllers add to a workload's name. The first that matches is taken off.
var podSuffixes = []*regexp.Regexp{
	// A Deployment's pod, or a CronJob's, whose Job is named for its minute.
	regexp.MustCompile(`-(?:` + generated + `{6,10}|[0-9a-f]{8,10})-[a-z0-9]{5}$`),
	// A name of 63 characters has lost the end of its hash or minute, and the dash after it.
	regexp.MustCompile(`^(.{47,57})-(?:` + generated + `{0,10}|\d{5,8})` + generated + `{5}$`),
	// A DaemonSet's pod, or a Job's. An indexed Job's has its index too.
	regexp.MustCompile(`(?:-\d{8,10})?(?:-\d+)?-` + generated + `{5}$`),
	// A workload's own name can fill the 58 characters that come before the random ones.
	regexp.MustCompile(`^(.{58})` + generated + `{5}$`),
}

const numberedNode = `(?:master|worker|control-plane)-?\d+`

var (
	// nodeSuffix is the end of a static pod's name, for nodes that are named in a usual way. A bare
	// master-0 is not among them, since a StatefulSet such as redis-master ends its pods' names so.
	nodeSuffix      = regexp.MustCompile(`-(?:ip-\d+-\d+-\d+-\d+|` + numberedNode + `\.|[^-]*\.).*$`)
	onlyANode       = regexp.MustCompile(`^` + numberedNode + `$`)
	endsLikeOneNode = regexp.MustCompile(`-` + numberedNode + `$`)
)

// staticPods are the control plane's own, which are named for their node whatever that is called.
var staticPods = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "openshift-kube-scheduler", "kube-proxy", "kube-vip", "cloud-controller-manager", "etcd"}

var ordinal = regexp.MustCompile(`-\d+$`)

// WorkloadOfPod returns what a pod's name has in common with its replicas and
// successors. The node may be unknown. Fingerprints are made from the result, so
// what it gives for a name must never change.
func WorkloadOfPod(pod, container, node string) string {
	if name, isStatic := strings.CutSuffix(pod, "-"+node); isStatic && node != "" {
		return ordinal.ReplaceAllString(name, "")
	}
	for _, name := range staticPods {
		rest, isOne := strings.CutPrefix(pod, name+"-")
		isMainContainer := container == strings.TrimPrefix(name, "openshift-") || container == "" && strings.HasPrefix(name, "kube-")
		if isOne && (onlyANode.MatchString(rest) || isMainContainer && !podSuffixes[0].MatchString(pod) && !isEtcdSet(pod)) {
			return name
		}
	}
	for _, suffix := range podSuffixes {
		if suffix.MatchString(pod) {
			return withoutDigest(suffix.ReplaceAllString(pod, "$1"))
		}
	}
	return withoutDigest(ordinal.ReplaceAllString(nodeSuffix.ReplaceAllString(pod, ""), ""))
}

var digestSuffix = regexp.MustCompile(`-[0-9a-f]{12,}$`)

// withoutDigest takes off what an operator adds for a revision or a node.
func withoutDigest(name string) string { return digestSuffix.ReplaceAllString(name, "") }

// isEtcdSet reports whether a pod is of a StatefulSet such as etcd-events, whose container is named as the static pod's is.
func isEtcdSet(pod string) bool {
	return strings.HasPrefix(pod, "etcd-") && ordinal.MatchString(pod) && !nodeSuffix.MatchString(pod) && !endsLikeOneNode.MatchString(pod)
}

// ComponentOfWorkload returns the component of a workload whose namespace may be unknown.
func ComponentOfWorkload(namespace, workload string) string {
	if namespace == "" {
		return workload
	}
	return namespace + "/" + workload
}
