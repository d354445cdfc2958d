package degraded

import (
	"regexp"
	"strings"
)

// cause is a connection to the API server that failed.
type cause struct {
	Error string `json:"error"`
	Host  string `json:"host"`
}

var (
	// connectionError matches how Go words a connection that was refused, reset, lost or timed out.
	connectionError = regexp.MustCompile(`connection refused|connection reset by peer|connection reset|client connection lost|` +
		`client connection force closed|use of closed network connection|broken pipe|server sent GOAWAY|unexpected EOF|\bEOF\b|` +
		`no route to host|network is unreachable|i/o timeout|connection timed out|TLS handshake timeout|` +
		`Client\.Timeout exceeded|context deadline exceeded|timeout awaiting response headers|was refused`)
	// endpoint matches the far end of a call: a URL, whose host and path are groups 1 and 2,
	// or a peer, which is group 3. A peer stands in "dial tcp PEER", in "read tcp
	// LOCAL->PEER", and in kubectl's "the server PEER was refused".
	endpoint = regexp.MustCompile(`https?://([^/\s"\\]+)([^\s"\\?]*)|(?:dial tcp[46]? |->|to the server )([^\s"]+:\d+)`)

	// These match the paths that the API server serves, and the names that it goes by.
	resourcePath = regexp.MustCompile(`^/(apis/[a-z0-9.-]+/v\d|` +
		`api/v1/(namespaces|nodes|pods|services|endpoints|configmaps|secrets|serviceaccounts|events|persistentvolume))`)
	serverPath = regexp.MustCompile(`^(/(apis?|api/v1|version|openapi/.*|\.well-known/oauth-authorization-server))?/?$`)
	healthPath = regexp.MustCompile(`^/(healthz|readyz|livez)`)
	serverName = regexp.MustCompile(`^(api-int\.|kubernetes\.default(\.|:|$)|kube-apiserver[.:]|` +
		`api\..*:6443$|(localhost|127\.0\.0\.1|\[::1\]):6443$)`)
	// serviceAddress matches the address of the kubernetes Service, which is the first address of the service network.
	serviceAddress = regexp.MustCompile(`^(\d+\.\d+\.0\.1|\[[0-9a-f:]+::1\])(:443)?$`)
)

// serverTimeout matches how the API server, or client-go on its behalf, says that a request took too long.
var serverTimeout = regexp.MustCompile(`unable to return a response in the time allotted|request did not complete within`)

// apiServer stands in for the host in an error that names none.
const apiServer = "the API server"

// transientCause finds a connection error whose far end is the API server, or that server's own time-out.
func transientCause(message string) (cause, bool) {
	// Each controller of an operator puts its own error on a line.
	for line := range strings.SplitSeq(strings.ReplaceAll(message, `\n`, "\n"), "\n") {
		from := 0
		for _, match := range connectionError.FindAllStringIndex(line, -1) {
			if host, ok := apiServerIn(line[from:match[0]]); ok {
				return cause{line[match[0]:match[1]], host}, true
			}
			from = match[1]
		}
		if timeout := serverTimeout.FindString(line); timeout != "" && !strings.Contains(line, "webhook") {
			return cause{timeout, apiServer}, true
		}
	}
	return cause{}, false
}

// apiServerIn reports whether the last call that is named in the text before an error went
// to the API server, and returns its host. A URL says more than the address that it resolved
// to, so the URL decides where the text has both.
func apiServerIn(before string) (host string, ok bool) {
	endpoints := endpoint.FindAllStringSubmatchIndex(before, -1)
	if len(endpoints) == 0 {
		return "", false
	}
	const urlHost, urlPath, peer = 1, 2, 3
	isURL := func(match []int) bool { return match[2*urlHost] >= 0 }
	call := endpoints[len(endpoints)-1]
	if n := len(endpoints); !isURL(call) && n > 1 && isURL(endpoints[n-2]) {
		call = endpoints[n-2]
	}
	afterCall := before[call[1]:]
	if otherHop.MatchString(afterCall) {
		return "", false
	}
	group := func(n int) string { return before[call[2*n]:call[2*n+1]] }
	if !isURL(call) {
		host = group(peer)
		return host, strings.HasSuffix(host, ":6443") || serviceAddress.MatchString(host) || serverName.MatchString(host)
	}
	host = group(urlHost)
	return host, isAPIServer(host, strings.TrimSuffix(group(urlPath), ":"))
}

// otherHop matches text between a call and an error which shows that DNS, a proxy or something
// behind the API server failed, or that the message has gone on to another matter.
var otherHop = regexp.MustCompile(`; |lookup |proxyconnect|error trying to reach service|error dialing backend|rpc error`)

// isAPIServer reports whether a URL with this host and path is one of the API server's.
func isAPIServer(host, path string) bool {
	switch {
	case serverName.MatchString(host):
		return true
	case serviceAddress.MatchString(host) && healthPath.MatchString(path):
		return true
	case serviceAddress.MatchString(host), strings.HasSuffix(host, ":6443"):
		// A gateway has such an address too, and OpenShift's OAuth server has this port, so the path decides.
		return resourcePath.MatchString(path) || serverPath.MatchString(path)
	case strings.Contains(host, ".svc"):
		return false
	}
	// An aggregated API server has the same paths, on a pod's own port.
	hasOtherPort := strings.LastIndex(host, ":") > strings.LastIndex(host, "]") && !strings.HasSuffix(host, ":443")
	return resourcePath.MatchString(path) && (!hasOtherPort || strings.HasPrefix(host, "api."))
}
