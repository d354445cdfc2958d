package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// request is one turn of a habit.
type request struct {
	habit
	who, which, turn int
	took             time.Duration
}

func (r request) timeout() int { return 300 + (r.who*31+r.which*17)%300 }

func numbered(pattern string, number int) string {
	return strings.Replace(pattern, "%d", strconv.Itoa(number), 1)
}

const stampLayout = "2006-01-02T15:04:05.000000Z"

// record writes an event as OpenShift's API server does: about 1.3 kB without a body.
func (p *plane) record(out []byte, r request, stage string) []byte {
	user := numbered(r.user, r.who)
	name := strings.Replace(numbered(r.name, r.who*r.objects+r.which), "%x", strconv.FormatUint(uint64(r.turn)*2654435761%(1<<40)+1<<40, 16), 1)
	account := user[strings.LastIndex(user, ":")+1:]
	namespace := "openshift-operator-" + strconv.Itoa(r.who)
	uri, reference, resource := r.resource, "", ""
	if !strings.HasPrefix(r.resource, "/") {
		var group, subresource string
		resource, subresource, _ = strings.Cut(numbered(r.resource, r.which), "/")
		resource, group, _ = strings.Cut(resource, ".")
		uri, reference = r.locate(group, resource, subresource, namespace, name)
	}
	level, body := "Metadata", ""
	if p.bodies && resource != "secrets" && resource != "tokenreviews" && (r.verb == "create" || r.verb == "update" || r.verb == "patch") {
		level, body = "Request", r.body(name, p.now)
	}
	status, decision := fmt.Sprintf(`{"metadata":{},"code":%d}`, r.code), "allow"
	if reason := map[int]string{403: "Forbidden", 404: "NotFound", 409: "AlreadyExists"}[r.code]; reason != "" {
		status = fmt.Sprintf(`{"metadata":{},"status":"Failure","message":"%s \"%s\": %s","reason":%[3]q,"details":{"name":%[2]q,"kind":%[1]q},"code":%[4]d}`, resource, name, reason, r.code)
	}
	if r.code == http.StatusForbidden {
		decision = "forbid"
	}
	id, podID := p.random.Uint64(), uint64(r.who+1)*0x9e3779b97f4a7c15
	return fmt.Appendf(out, `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":%q,"auditID":%q,"stage":%q,"requestURI":"%s","verb":%q,`+
		`"user":{"username":%q,"uid":%q,"groups":["system:serviceaccounts","system:serviceaccounts:%s","system:authenticated"],`+
		`"extra":{"authentication.kubernetes.io/credential-id":["JTI=%[7]s"],"authentication.kubernetes.io/node-name":["ip-10-0-%[9]d-17.ec2.internal"],`+
		`"authentication.kubernetes.io/pod-name":["%[10]s-6c9d7f8b54-%[9]d"],"authentication.kubernetes.io/pod-uid":[%[7]q]}},`+
		`"sourceIPs":["10.128.0.%[9]d"],"userAgent":"%[10]s/v0.0.0 (linux/amd64) kubernetes/$Format"%s,"responseStatus":%s%s,`+
		`"requestReceivedTimestamp":%q,"stageTimestamp":%q,"annotations":{"authorization.k8s.io/decision":%q,`+
		`"authorization.k8s.io/reason":"RBAC: allowed by ClusterRoleBinding \"system:%[8]s\" of ClusterRole \"%[10]s\" to ServiceAccount \"%[10]s/%[8]s\""}}`+"\n",
		level, uuid(id, p.random.Uint64()), stage, uri, r.verb, user, uuid(podID, ^podID), namespace, r.who, account, reference, status, body,
		p.now.Add(-r.took).Format(stampLayout), p.now.Format(stampLayout), decision)
}

func uuid(a, b uint64) string {
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", a>>32, a>>16&0xffff, a&0xffff, b>>48, b&(1<<48-1))
}

func (r request) locate(group, resource, subresource, namespace, name string) (uri, reference string) {
	uri, reference = "/api/v1", `,"objectRef":{"resource":"`+resource+`"`
	field := func(key, value string) {
		if value != "" {
			reference += `,"` + key + `":"` + value + `"`
		}
	}
	if group != "" {
		uri = "/apis/" + group + "/v1"
	}
	if resource != "nodes" && !strings.HasPrefix(resource, "cluster") && !strings.HasSuffix(resource, "reviews") {
		uri += "/namespaces/" + namespace
		field("namespace", namespace)
	}
	switch uri += "/" + resource; r.verb {
	case "watch":
		uri += fmt.Sprintf(`?allowWatchBookmarks=true\u0026resourceVersion=%d\u0026timeoutSeconds=%d\u0026watch=true`, 1e6+r.turn, r.timeout())
	case "list":
		uri += `?limit=500\u0026resourceVersion=0`
	case "create":
	default:
		uri += strings.TrimSuffix("/"+name+"/"+subresource, "/")
	}
	field("name", name)
	field("apiGroup", group)
	if field("apiVersion", "v1"); r.verb == "update" {
		field("resourceVersion", strconv.Itoa(1e6+r.turn))
	}
	field("subresource", subresource)
	return uri, reference + "}"
}

func (r request) body(name string, now time.Time) string {
	switch at := now.Format(stampLayout); {
	case r.resource == leases:
		return fmt.Sprintf(`,"requestObject":{"kind":"Lease","metadata":{"name":%q},"spec":{"holderIdentity":"holder-%d","leaseDurationSeconds":137,"renewTime":%q}}`, name, r.who, at)
	case strings.HasPrefix(r.resource, "subjectaccess"):
		return fmt.Sprintf(`,"requestObject":{"kind":"SubjectAccessReview","spec":{"user":"user-%d","resourceAttributes":{"verb":"get","resource":"routes"}}}`, r.turn%97)
	default:
		condition := fmt.Sprintf(`{"type":"Available","status":"True","lastTransitionTime":%q,"reason":"AsExpected","message":"All is well"}`, at)
		return fmt.Sprintf(`,"requestObject":{"metadata":{"name":%q},"status":{"conditions":[%s%s]}}`, name, strings.Repeat(condition+",", 15), condition)
	}
}
