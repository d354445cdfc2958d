package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// request is one habit as one component has it, on one object.
type request struct {
	habit
	who, which int
}

func (r request) timeout() int { return 300 + (r.who*31+r.which*17)%300 }

func numbered(pattern string, number int) string {
	return strings.Replace(pattern, "%d", strconv.Itoa(number), 1)
}

// line is an event as OpenShift's API server writes it, with blanks: about 1.3 kB without a body.
func (r request) line(bodies bool) string {
	user := numbered(r.user, r.who)
	name := strings.Replace(numbered(r.name, r.who*r.objects+r.which), "%x", newName, 1)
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
	if bodies && resource != "secrets" && resource != "tokenreviews" && (r.verb == "create" || r.verb == "update" || r.verb == "patch") {
		level, body = "Request", r.body(name)
	}
	status, decision := fmt.Sprintf(`{"metadata":{},"code":%d}`, r.code), "allow"
	if reason := map[int]string{403: "Forbidden", 404: "NotFound", 409: "AlreadyExists"}[r.code]; reason != "" {
		status = fmt.Sprintf(`{"metadata":{},"status":"Failure","message":"%s \"%s\": %s","reason":%[3]q,"details":{"name":"%[2]s","kind":%[1]q},"code":%[4]d}`, resource, name, reason, r.code)
	}
	if r.code == http.StatusForbidden {
		decision = "forbid"
	}
	podID := uint64(r.who+1) * spread
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":%q,"auditID":"`+auditID+`","stage":"`+stage+`","requestURI":"%s","verb":%q,`+
		`"user":{"username":%q,"uid":%q,"groups":["system:serviceaccounts","system:serviceaccounts:%s","system:authenticated"],`+
		`"extra":{"authentication.kubernetes.io/credential-id":["JTI=`+credential+`"],"authentication.kubernetes.io/node-name":["ip-10-0-%[7]d-17.ec2.internal"],`+
		`"authentication.kubernetes.io/pod-name":["%[8]s-6c9d7f8b54-%[7]d"],"authentication.kubernetes.io/pod-uid":[%[5]q]}},`+
		`"sourceIPs":["10.128.0.%[7]d"],"userAgent":"%[8]s/v0.0.0 (linux/amd64) kubernetes/$Format"%s,"responseStatus":%s%s,`+
		`"requestReceivedTimestamp":"`+receivedAt+`","stageTimestamp":"`+stageAt+`","annotations":{`+slowness+`"authorization.k8s.io/decision":%q,`+
		`"authorization.k8s.io/reason":"RBAC: allowed by ClusterRoleBinding \"system:%[6]s\" of ClusterRole \"%[8]s\" to ServiceAccount \"%[8]s/%[6]s\""}}`+"\n",
		level, uri, r.verb, user, appendUUID(nil, podID, ^podID), namespace, r.who, account, reference, status, body, decision)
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
		uri += fmt.Sprintf(`?allowWatchBookmarks=true\u0026resourceVersion=%s\u0026timeoutSeconds=%d\u0026watch=true`, version, r.timeout())
	case "list":
		uri += `?limit=500\u0026resourceVersion=0`
	case "create":
	default:
		uri += strings.TrimSuffix("/"+name+"/"+subresource, "/")
	}
	field("name", name)
	field("apiGroup", group)
	if field("apiVersion", "v1"); r.verb == "update" {
		field("resourceVersion", version)
	}
	field("subresource", subresource)
	return uri, reference + "}"
}

func (r request) body(name string) string {
	switch {
	case r.resource == leases:
		return fmt.Sprintf(`,"requestObject":{"kind":"Lease","metadata":{"name":"%s"},"spec":{"holderIdentity":"holder-%d","leaseDurationSeconds":137,"renewTime":"%s"}}`, name, r.who, stageAt)
	case strings.HasPrefix(r.resource, "subjectaccess"):
		return `,"requestObject":{"kind":"SubjectAccessReview","spec":{"user":"user-` + oneOfFew + `","resourceAttributes":{"verb":"get","resource":"routes"}}}`
	default:
		const condition = `{"type":"Available","status":"True","lastTransitionTime":"` + stageAt + `","reason":"AsExpected","message":"All is well"}`
		return fmt.Sprintf(`,"requestObject":{"metadata":{"name":"%s"},"status":{"conditions":[%s%s]}}`, name, strings.Repeat(condition+",", 15), condition)
	}
}
