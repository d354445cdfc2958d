package component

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
	// A name of 63 characters has lost the end of its hash, and the dash after it.
	regexp.MustCompile(`^(.{47,57})-` + generated + `{5,15}$`),
	// A DaemonSet's pod, or a Job's. An indexed Job's has its index too.
	regexp.MustCompile(`(?:-\d+)?-` + generated + `{5}$`),
}

// nodeSuffix is the end of a static pod's name, for nodes that are named in a usual way.
var nodeSuffix = regexp.MustCompile(`-(?:ip-\d+-\d+-\d+-\d+|(?:master|worker|control-plane)-?\d+|[^-]*\.).*$`)

// staticPods are the control plane's own, which are named for their node whatever that is called.
var staticPods = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "openshift-kube-scheduler", "kube-proxy", "etcd"}

var ordinal = regexp.MustCompile(`-\d+$`)

// Workload returns what a pod's name has in common with its replicas and
// successors. The node may be unknown. Fingerprints are made from the result, so
// what it gives for a name must never change.
func Workload(pod, container, node string) string {
	if name, isStatic := strings.CutSuffix(pod, "-"+node); isStatic && node != "" {
		return ordinal.ReplaceAllString(name, "")
	}
	for _, name := range staticPods {
		if strings.HasPrefix(pod, name+"-") && container == strings.TrimPrefix(name, "openshift-") && !podSuffixes[0].MatchString(pod) && !isOrdinalOf(pod, name) {
			return name
		}
	}
	for _, suffix := range podSuffixes {
		if suffix.MatchString(pod) {
			return suffix.ReplaceAllString(pod, "$1")
		}
	}
	return ordinal.ReplaceAllString(nodeSuffix.ReplaceAllString(pod, ""), "")
}

// isOrdinalOf reports whether a pod is of a StatefulSet whose name is longer than stem, such as etcd-events-0.
func isOrdinalOf(pod, stem string) bool {
	return ordinal.MatchString(pod) && !nodeSuffix.MatchString(pod[len(stem):])
}

// OfWorkload returns the component of a workload whose namespace may be unknown.
func OfWorkload(namespace, workload string) string {
	if namespace == "" {
		return workload
	}
	return namespace + "/" + workload
}
