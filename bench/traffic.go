package main

// A pattern is one kind of request that a cluster keeps making.
type pattern struct {
	// perMinute is the request rate. The whole healthy control plane makes about 3,000 requests a minute.
	perMinute float64
	// users is the number of components that make the request.
	users int
	// objects is the number of objects on which each component makes the request.
	objects int
	// user is the username, in which %d stands for the component's number.
	user string
	// name is the object's name, in which %d stands for the object's number and %x for a value that is new each time.
	name string
	verb string
	// resource is "resource.group/subresource", or a path that starts with "/". A %d stands for the object's number.
	resource string
	code     int
}

// request returns the component and the object of the pattern's nth request. They take turns.
func (p pattern) request(n int) request {
	return request{pattern: p, userNumber: n % p.users, objectNumber: n / p.users % p.objects}
}

const (
	leases     = "leases.coordination.k8s.io"
	operators  = "system:serviceaccount:openshift-operator-%d:operator"
	apiServers = "system:serviceaccount:openshift-apiserver:server-%d"
	nodes      = "system:node:worker-%d"
)

// healthy is the traffic of a control plane of 60 nodes and 40 operators: mostly leases, reads
// by operators, watches that expire and are renewed, and reviews.
var healthy = []pattern{
	{360, 60, 1, nodes, "node-%d", "update", leases, 200},
	{300, 20, 1, operators, "lock-%d", "update", leases, 200},
	{300, 20, 1, operators, "lock-%d", "get", leases, 200},
	{360, 40, 12, operators, "config-%d", "get", "configmaps", 200},
	{240, 40, 10, operators, "serving-cert-%d", "get", "secrets", 200},
	{160, 40, 6, operators, "role-%d", "get", "clusterroles.rbac.authorization.k8s.io", 200},
	{240, 60, 1, nodes, "node-%d", "get", "nodes", 200},
	{60, 60, 1, "system:serviceaccount:openshift-network:agent", "node-%d", "get", "nodes", 200},
	{120, 40, 20, operators, "", "watch", "kind%d.example.com", 200},
	{140, 60, 15, nodes, "mounted-%d", "watch", "secrets", 200},
	{300, 3, 1, apiServers, "", "create", "subjectaccessreviews.authorization.k8s.io", 201},
	{60, 20, 1, operators, "", "create", "tokenreviews.authentication.k8s.io", 201},
	{12, 60, 1, nodes, "node-%d", "patch", "nodes/status", 200},
	{60, 60, 1, nodes, "pod-%x", "patch", "pods/status", 200},
	{20, 1, 1, "system:serviceaccount:kube-system:replicaset-controller", "web-%x", "create", "pods", 201},
	{20, 1, 1, "system:serviceaccount:kube-system:replicaset-controller", "web-%x", "delete", "pods", 200},
	{60, 60, 1, nodes, "pod-%x.17a9", "create", "events", 201},
	{40, 40, 1, operators, "operator-%d", "update", "clusteroperators.config.openshift.io/status", 200},
	{20, 40, 4, operators, "", "list", "kind%d.example.com", 200},
	{10, 40, 1, operators, "gone-%x", "get", "pods", 404},
	{120, 1, 1, "system:anonymous", "", "get", "/readyz", 200},
}

// faults are planted in every generated cluster. Each key is the detector that must report the fault.
var faults = map[string]pattern{
	"not-found-loop":       {1, 1, 1, "system:serviceaccount:faulty:absent", "cloud-config", "get", "configmaps", 404},
	"create-conflict-loop": {6, 1, 1, "system:serviceaccount:faulty:blind", "exists", "create", "services", 409},
	"write-loop":           {30, 1, 1, "system:serviceaccount:faulty:busy", "rewritten", "update", "configmaps", 200},
	"forbidden-loop":       {4, 1, 1, "system:serviceaccount:faulty:denied", "", "list", "secrets", 403},
}
