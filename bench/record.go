package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// request is a pattern as one component makes it on one object.
type request struct {
	pattern
	userNumber   int
	objectNumber int
}

// timeoutSeconds returns how long a watch lasts, which is between five and ten minutes.
func (r request) timeoutSeconds() int { return 300 + (r.userNumber*31+r.objectNumber*17)%300 }

// numbered replaces the %d in text, if there is one.
func numbered(text string, number int) string {
	return strings.Replace(text, "%d", strconv.Itoa(number), 1)
}

// object is what a request acts on. Its resource is empty for a path such as /readyz.
type object struct {
	group, resource, subresource, namespace, name string
}

func (r request) object() object {
	target := object{
		namespace: "openshift-operator-" + strconv.Itoa(r.userNumber),
		name:      strings.Replace(numbered(r.name, r.userNumber*r.objects+r.objectNumber), "%x", newName, 1),
	}
	if !strings.HasPrefix(r.resource, "/") {
		var qualified string
		qualified, target.subresource, _ = strings.Cut(numbered(r.resource, r.objectNumber), "/")
		target.resource, target.group, _ = strings.Cut(qualified, ".")
	}
	return target
}

func (o object) isNamespaced() bool {
	return o.resource != "nodes" && !strings.HasPrefix(o.resource, "cluster") && !strings.HasSuffix(o.resource, "reviews")
}

// line returns the request's audit record as OpenShift's API server writes it, but with the
// placeholders of template.go. A record is about 1.3 kB without a body.
func (r request) line(bodies bool) string {
	target := r.object()
	user := numbered(r.user, r.userNumber)
	account := user[strings.LastIndex(user, ":")+1:]

	isWrite := r.verb == "create" || r.verb == "update" || r.verb == "patch"
	isSensitive := target.resource == "secrets" || target.resource == "tokenreviews"
	level, body := "Metadata", ""
	if bodies && isWrite && !isSensitive {
		level = "Request"
		body = r.bodyField(target.name)
	}
	decision := "allow"
	if r.code == http.StatusForbidden {
		decision = "forbid"
	}
	reason := fmt.Sprintf("RBAC: allowed by ClusterRoleBinding %q of ClusterRole %q to ServiceAccount %q",
		"system:"+target.namespace, account, account+"/"+target.namespace)

	var line strings.Builder
	fmt.Fprintf(&line, `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":%q,"auditID":"%s","stage":"%s",`, level, auditID, stage)
	fmt.Fprintf(&line, `"requestURI":"%s","verb":%q,"user":%s,`, r.uri(target), r.verb, r.userJSON(user, account, target.namespace))
	fmt.Fprintf(&line, `"sourceIPs":["10.128.0.%d"],"userAgent":"%s/v0.0.0 (linux/amd64) kubernetes/$Format"`, r.userNumber, account)
	fmt.Fprintf(&line, `%s,"responseStatus":%s%s,`, r.objectRefField(target), r.statusJSON(target), body)
	fmt.Fprintf(&line, `"requestReceivedTimestamp":"%s","stageTimestamp":"%s",`, receivedAt, stageAt)
	fmt.Fprintf(&line, `"annotations":{%s"authorization.k8s.io/decision":%q,"authorization.k8s.io/reason":%q}}`,
		latencyAnnotation, decision, reason)
	return line.String() + "\n"
}

func (r request) userJSON(user, account, namespace string) string {
	podID := uint64(r.userNumber+1) * hashMultiplier
	uid := appendUUID(nil, podID, ^podID)
	extra := strings.Join([]string{
		`"authentication.kubernetes.io/credential-id":["JTI=` + credential + `"]`,
		fmt.Sprintf(`"authentication.kubernetes.io/node-name":["ip-10-0-%d-17.ec2.internal"]`, r.userNumber),
		fmt.Sprintf(`"authentication.kubernetes.io/pod-name":["%s-6c9d7f8b54-%d"]`, account, r.userNumber),
		fmt.Sprintf(`"authentication.kubernetes.io/pod-uid":[%q]`, uid),
	}, ",")
	groups := `"system:serviceaccounts","system:serviceaccounts:` + namespace + `","system:authenticated"`
	return fmt.Sprintf(`{"username":%q,"uid":%q,"groups":[%s],"extra":{%s}}`, user, uid, groups, extra)
}

var failureReasons = map[int]string{
	http.StatusForbidden: "Forbidden",
	http.StatusNotFound:  "NotFound",
	http.StatusConflict:  "AlreadyExists",
}

func (r request) statusJSON(target object) string {
	reason, failed := failureReasons[r.code]
	if !failed {
		return fmt.Sprintf(`{"metadata":{},"code":%d}`, r.code)
	}
	// The name may hold a placeholder, which %q would escape.
	message := fmt.Sprintf(`%s \"%s\": %s`, target.resource, target.name, reason)
	details := fmt.Sprintf(`{"name":"%s","kind":%q}`, target.name, target.resource)
	return fmt.Sprintf(`{"metadata":{},"status":"Failure","message":"%s","reason":%q,"details":%s,"code":%d}`,
		message, reason, details, r.code)
}

// uri returns the request URI, with each & escaped for JSON as the API server escapes it.
func (r request) uri(target object) string {
	if target.resource == "" {
		return r.resource
	}
	uri := "/api/v1"
	if target.group != "" {
		uri = "/apis/" + target.group + "/v1"
	}
	if target.isNamespaced() {
		uri += "/namespaces/" + target.namespace
	}
	uri += "/" + target.resource
	switch r.verb {
	case "watch":
		const query = `?allowWatchBookmarks=true\u0026resourceVersion=%s\u0026timeoutSeconds=%d\u0026watch=true`
		return uri + fmt.Sprintf(query, version, r.timeoutSeconds())
	case "list":
		return uri + `?limit=500\u0026resourceVersion=0`
	case "create":
		return uri
	default:
		return uri + strings.TrimSuffix("/"+target.name+"/"+target.subresource, "/")
	}
}

// objectRefField returns the objectRef field with its leading comma, or "" if the request is for no resource.
func (r request) objectRefField(target object) string {
	if target.resource == "" {
		return ""
	}
	var fields []string
	add := func(key, value string) {
		if value != "" {
			fields = append(fields, `"`+key+`":"`+value+`"`)
		}
	}
	add("resource", target.resource)
	if target.isNamespaced() {
		add("namespace", target.namespace)
	}
	add("name", target.name)
	add("apiGroup", target.group)
	add("apiVersion", "v1")
	if r.verb == "update" {
		add("resourceVersion", version)
	}
	add("subresource", target.subresource)
	return `,"objectRef":{` + strings.Join(fields, ",") + "}"
}

// bodyField returns the requestObject field with its leading comma.
func (r request) bodyField(name string) string {
	switch {
	case r.resource == leases:
		spec := fmt.Sprintf(`{"holderIdentity":"holder-%d","leaseDurationSeconds":137,"renewTime":"%s"}`, r.userNumber, stageAt)
		return fmt.Sprintf(`,"requestObject":{"kind":"Lease","metadata":{"name":"%s"},"spec":%s}`, name, spec)
	case strings.HasPrefix(r.resource, "subjectaccess"):
		const spec = `{"user":"user-` + reviewedUser + `","resourceAttributes":{"verb":"get","resource":"routes"}}`
		return `,"requestObject":{"kind":"SubjectAccessReview","spec":` + spec + "}"
	default:
		const condition = `{"type":"Available","status":"True","lastTransitionTime":"` + stageAt +
			`","reason":"AsExpected","message":"All is well"}`
		conditions := strings.Repeat(condition+",", 15) + condition
		return fmt.Sprintf(`,"requestObject":{"metadata":{"name":"%s"},"status":{"conditions":[%s]}}`, name, conditions)
	}
}
