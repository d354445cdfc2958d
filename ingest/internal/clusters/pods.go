package clusters

import (
	"cmp"
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

type podName struct{ namespace, name string }

// podFacts are a pod's node and service account, which the pod's own log does not give. Either can be empty.
type podFacts struct{ node, account string }

// pods holds what manifests and audit events say about pods. A nil map is empty and ready to use.
type pods map[podName]podFacts

// maxPods is twice the number of pods that Kubernetes supports in the largest cluster at one time.
const maxPods = 300_000

// add fills in the facts that are not known yet. It ignores a new pod once there are maxPods.
func (p *pods) add(pod podName, facts podFacts) {
	if *p == nil {
		*p = pods{}
	}
	known, isKnown := (*p)[pod]
	merged := podFacts{node: cmp.Or(known.node, facts.node), account: cmp.Or(known.account, facts.account)}
	if merged == known || !isKnown && len(*p) >= maxPods {
		return
	}
	// An event's strings point into the read buffer, so they are copied.
	pod = podName{strings.Clone(pod.namespace), strings.Clone(pod.name)}
	(*p)[pod] = podFacts{strings.Clone(merged.node), strings.Clone(merged.account)}
}

func (p *pods) addAll(more pods) {
	for pod, facts := range more {
		p.add(pod, facts)
	}
}

func (p *pods) addFromRequest(r *auditsiftv1.Request) {
	if r.Pod != "" && r.ComponentKind == auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT {
		namespace, account, _ := strings.Cut(r.Component, "/")
		p.add(podName{namespace, r.Pod}, podFacts{account: account})
	}
}

func (p *pods) addFromManifest(line *auditsiftv1.LogLine) {
	if line.Object != nil && line.Pod != "" {
		p.add(podName{line.Namespace, line.Pod}, podFacts{node: line.Node, account: line.Object.ServiceAccount})
	}
}

// workloads relates one cluster's workloads to their service accounts.
type workloads struct {
	pods pods
	// accountOf holds each workload's service account, and workloadOf holds each service account's workload.
	// Keys and values are component names. A value is "" if the key has several.
	accountOf, workloadOf map[string]string
}

// buildIndex fills accountOf and workloadOf. Call it once all pods are known.
func (w *workloads) buildIndex() {
	w.accountOf = map[string]string{}
	w.workloadOf = map[string]string{}
	for pod, facts := range w.pods {
		if facts.account == "" {
			continue
		}
		workload := audit.ComponentOfWorkload(pod.namespace, audit.WorkloadOfPod(pod.name, "", facts.node))
		account := audit.ComponentOfWorkload(pod.namespace, facts.account)
		setIfUnambiguous(w.accountOf, workload, account)
		setIfUnambiguous(w.workloadOf, account, workload)
	}
}

// setIfUnambiguous sets a key's value. If the key already has another value, it sets "" instead.
func setIfUnambiguous(index map[string]string, key, value string) {
	if known, isKnown := index[key]; isKnown && known != value {
		value = ""
	}
	index[key] = value
}

// SetComponent sets the Component and Account of a pod's log line. If the pod's service account belongs to
// its workload alone, the component is the account, as in the pod's audit events. Otherwise it is the workload.
func (c *Cluster) SetComponent(line *auditsiftv1.LogLine) {
	if line.Pod == "" {
		return
	}
	node := cmp.Or(line.Node, c.workloads.pods[podName{line.Namespace, line.Pod}].node)
	workload := audit.ComponentOfWorkload(line.Namespace, audit.WorkloadOfPod(line.Pod, line.Container, node))
	line.Component = workload
	line.Account = c.workloads.accountOf[workload]
	if c.workloads.workloadOf[line.Account] == workload && !strings.HasSuffix(line.Account, "/default") {
		line.Component = line.Account
	}
}
