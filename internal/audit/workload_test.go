package audit_test

import (
	"testing"

	"github.com/auditsift/auditsift/internal/audit"
	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// A changed name would file every known problem again.
func TestWorkloadsAreFrozen(t *testing.T) {
	for _, c := range []struct{ kind, pod, container, node, want string }{
		{"Deployment", "web-7d9c6b5f4d-x2x9k", "", "", "web"},
		{"Deployment", "web-5f6b8c9-x2x9k", "", "node-a", "web"},
		{"Deployment named for a revision", "provider-s3-0a1b2c3d4e5f-7d9c6b5f4d-x2x9k", "", "", "provider-s3"},
		{"pod named for a digest", "agent-0a1b2c3d4e5f60718293a4b5c6d7e8f9", "", "", "agent"},
		{"static pod in a file that names no container", "kube-scheduler-cp1", "", "", "kube-scheduler"},
		{"Deployment", "web-2-7d9c6b5f4d-x2x9k", "", "", "web-2"},
		{"Deployment", "web.v2-7d9c6b5f4d-x2x9k", "", "", "web.v2"},
		{"Deployment", "kube-apiserver-7d9c6b5f4d-x2x9k", "kube-apiserver", "", "kube-apiserver"},
		{"Deployment", "etcd-operator-7d9c6b5f4d-x2x9k", "etcd", "", "etcd-operator"},

		{"StatefulSet", "db-0", "", "", "db"},
		{"StatefulSet", "db-12", "", "node-a", "db"},
		{"StatefulSet", "prometheus-k8s-1", "", "", "prometheus-k8s"},
		{"StatefulSet", "redis-master-0", "", "", "redis-master"},
		{"StatefulSet", "spark-worker-1", "", "node-a", "spark-worker"},
		{"StatefulSet", "etcd-0", "etcd", "", "etcd"},
		{"StatefulSet", "etcd-events-0", "etcd", "", "etcd-events"},

		{"DaemonSet", "node-exporter-x2x9k", "", "", "node-exporter"},
		{"DaemonSet", "kube-proxy-x2x9k", "kube-proxy", "node-a", "kube-proxy"},
		{"DaemonSet", "network-master-x2x9k", "", "", "network-master"},

		{"Job", "migrate-x2x9k", "", "", "migrate"},
		{"indexed Job", "shards-3-x2x9k", "", "", "shards"},
		{"CronJob", "backup-29643240-x2x9k", "", "", "backup"},
		{"CronJob named for its second", "backup-1778594400-x2x9k", "", "", "backup"},
		{"indexed CronJob", "backup-29643240-3-x2x9k", "", "", "backup"},

		{"static", "haproxy-alpha", "", "alpha", "haproxy"},
		{"static", "haproxy-master-0", "", "master-0", "haproxy"},
		{"static", "haproxy-master-0.shop.example.org", "", "", "haproxy"},
		{"static", "haproxy-ip-10-0-1-2", "", "", "haproxy"},
		{"static", "kube-apiserver-alpha", "kube-apiserver", "", "kube-apiserver"},
		{"static", "kube-apiserver-cp-1", "kube-apiserver", "", "kube-apiserver"},
		{"static", "kube-apiserver-master-0", "cert-syncer", "", "kube-apiserver"},
		{"static", "kube-apiserver-ip-10-0-1-2.ec2.internal", "cert-syncer", "", "kube-apiserver"},
		{"static", "openshift-kube-scheduler-alpha", "kube-scheduler", "", "openshift-kube-scheduler"},
		{"static", "etcd-kind-control-plane", "etcd", "", "etcd"},
		{"static", "etcd-shop-x2x9k-master-0", "etcd", "", "etcd"},
		{"static", "etcd-ip-10-0-1-2", "etcd", "", "etcd"},
		{"named for its revision and node", "installer-7-master-0", "", "master-0", "installer"},

		{"bare", "debug", "", "", "debug"},
		{"bare", "web-nginx", "", "", "web-nginx"},
	} {
		expect.Equal(t, c.kind+" "+c.pod, audit.WorkloadOfPod(c.pod, c.container, c.node), c.want)
	}
}

// The API server keeps 58 characters of a generated name, and adds five.
func TestLongWorkloadKeepsOneName(t *testing.T) {
	const letters = "averylongnameofanoperatorscontrollermanagerforallofthethingsinit"
	for length := 44; length < len(letters); length++ {
		name, additions := letters[:length], []string{"-7d9c6b5f4d-", "-5f6b8c9d7-", "-"}
		const longestCronJob = 52
		if length <= longestCronJob {
			additions = append(additions, "-29643240-", "-30103301-")
		}
		for _, added := range additions {
			stem := name + added
			pod := stem[:min(len(stem), 58)] + "x2x9k"
			expect.Equal(t, pod, audit.WorkloadOfPod(pod, "", ""), name[:min(length, 58)])
		}
	}
}
