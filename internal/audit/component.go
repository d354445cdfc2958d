package audit

import (
	"slices"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

const (
	serviceAccountPrefix = "system:serviceaccount:"
	nodePrefix           = "system:node:"
	// unauthenticated is the component of a request that has no username and a generic user agent.
	unauthenticated = "unauthenticated"
)

// genericPrograms are tools and HTTP libraries. As a user agent they say nothing about who is calling.
var genericPrograms = []string{
	"", "Go-http-client", "kubectl", "kubectl.exe", "oc", "oc.exe", "curl", "Wget", "Mozilla",
	"python-requests", "python-urllib3", "Python-urllib", "Python", "OpenAPI-Generator", "Swagger-Codegen",
	"Kubernetes", "fabric8-kubernetes-client", "okhttp", "Java", "Java-http-client", "node", "node-fetch", "axios",
}

// ComponentOf returns the component behind a request. That is the first of these that applies: the service account
// as NAMESPACE/NAME, "kubelet" for any node, the program in the user agent unless it is generic, and the username.
// The name has not been through a [NamespaceFolder] yet.
func ComponentOf(username, userAgent string) (string, auditsiftv1.ComponentKind) {
	if account, ok := ComponentOfAccount(username); ok {
		return account, auditsiftv1.ComponentKind_COMPONENT_KIND_SERVICE_ACCOUNT
	}
	if strings.HasPrefix(username, nodePrefix) {
		return "kubelet", auditsiftv1.ComponentKind_COMPONENT_KIND_KUBELET
	}
	program := userAgent
	if end := strings.IndexAny(program, "/ "); end >= 0 {
		program = program[:end]
	}
	if !slices.Contains(genericPrograms, program) {
		return program, auditsiftv1.ComponentKind_COMPONENT_KIND_PROGRAM
	}
	if username == "" {
		username = unauthenticated
	}
	return username, auditsiftv1.ComponentKind_COMPONENT_KIND_USER
}

// ComponentOfAccount returns NAMESPACE/NAME for a service account's username. It reports false for any other username.
func ComponentOfAccount(username string) (string, bool) {
	if account, ok := strings.CutPrefix(username, serviceAccountPrefix); ok {
		return strings.Replace(account, ":", "/", 1), true
	}
	return "", false
}

// ComponentOfWorkload returns NAMESPACE/WORKLOAD, or the workload alone if its namespace is unknown.
func ComponentOfWorkload(namespace, workload string) string {
	if namespace == "" {
		return workload
	}
	return namespace + "/" + workload
}

// genericAccounts are names that say nothing without their namespace.
var genericAccounts = []string{"default", "operator", "controller", "manager", "controller-manager", "agent"}

// ShortComponent returns a component's name for a title: without its namespace, unless the rest is too generic.
func ShortComponent(name string) string {
	if _, account, ok := strings.Cut(name, "/"); ok && !slices.Contains(genericAccounts, account) {
		return account
	}
	return name
}
