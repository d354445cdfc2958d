package clusters

import (
	"cmp"
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

type podName struct{ namespace, name string }

// podFacts are what a pod's log does not say of it. Either can be empty.
type podFacts struct{ node, account string }

// pods is what manifests and audit events say of pods. A nil one is empty.
type pods map[podName]podFacts

// maxPods is twice what Kubernetes supports on the largest cluster's nodes at one time.
const maxPods = 300_000

func (p *pods) add(pod podName, facts podFacts) {
	if *p == nil {
		*p = pods{}
	}
	known, isKnown := (*p)[pod]
	merged := podFacts{node: cmp.Or(known.node, facts.node), account: cmp.Or(known.account, facts.account)}
	if merged == known || !isKnown && len(*p) >= maxPods {
		return
	}
	// An event's texts point into the read buffer.
	pod = podName{strings.Clone(pod.namespace), strings.Clone(pod.name)}
	(*p)[pod] = podFacts{strings.Clone(merged.node), strings.Clone(merged.account)}
}

func (p *pods) addAll(more pods) {
	for pod, facts := range more {
		p.add(pod, facts)
	}
}

func (p *pods) noteRequest(r *auditsiftv1.Request) {
	if r.Pod != "" && r.ComponentKind == auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT {
		namespace, account, _ := strings.Cut(r.Component, "/")
		p.add(podName{namespace, r.Pod}, podFacts{account: account})
	}
}

func (p *pods) noteManifest(line *auditsiftv1.LogLine) {
	if line.Object != nil && line.Pod != "" {
		p.add(podName{line.Namespace, line.Pod}, podFacts{node: line.Node, account: line.Object.ServiceAccount})
	}
}

// workloads names the components of one cluster's pods.
type workloads struct {
	pods pods
	// accounts holds each workload's service account, and users each service account's
	// workload. Both are by component, and hold "" where there are several.
	accounts, users map[string]string
}

// index is called once all pods are known.
func (w *workloads) index() {
	w.accounts, w.users = map[string]string{}, map[string]string{}
	for pod, facts := range w.pods {
		if facts.account == "" {
			continue
		}
		workload := audit.ComponentOfWorkload(pod.namespace, audit.WorkloadOfPod(pod.name, "", facts.node))
		account := audit.ComponentOfWorkload(pod.namespace, facts.account)
		setOrClear(w.accounts, workload, account)
		setOrClear(w.users, account, workload)
	}
}

func setOrClear(only map[string]string, key, value string) {
	if known, isKnown := only[key]; isKnown && known != value {
		value = ""
	}
	only[key] = value
}

// Attribute gives a pod's line its component. That is the component of the pod's audit
// events wherever the service account belongs to this workload alone.
func (c *Cluster) Attribute(line *auditsiftv1.LogLine) {
	if line.Pod == "" {
		return
	}
	node := cmp.Or(line.Node, c.workloads.pods[podName{line.Namespace, line.Pod}].node)
	workload := audit.ComponentOfWorkload(line.Namespace, audit.WorkloadOfPod(line.Pod, line.Container, node))
	line.Component = workload
	line.Account = c.workloads.accounts[workload]
	if c.workloads.users[line.Account] == workload && !strings.HasSuffix(line.Account, "/default") {
		line.Component = line.Account
	}
}
