package auth

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/config"
)

// IngestRoute is the only route that an ingest credential may call. Every other route
// needs the read role for GET and HEAD and the write role otherwise, so a new route is
// guarded from the start.
const IngestRoute = "POST /v1/ingest/{cluster}"

const proxySecretHeader = "X-Auditsift-Proxy-Secret"

var crossSite = http.NewCrossOriginProtection()

var errForeignHost = errors.New("with no credentials configured, this server answers only to localhost or an IP address; " +
	"set auth in its config, or start it with --allow-unauthenticated")

// Admit decides whether a request that a ServeMux has matched may proceed. With an error,
// it returns the HTTP status to answer. If the server asks for no credential, the caller has no name.
func (p Policy) Admit(r *http.Request) (caller Caller, status int, err error) {
	if crossSite.Check(r) != nil {
		return caller, http.StatusForbidden, errors.New("a page from another site may not change anything here")
	}
	if !p.Keyring.GuardsHTTP() {
		// A browser sends Origin with every write. A write without it is a shipper's, and may use any host name.
		mayBeBrowser := onlyReads(r) || r.Header.Get("Origin") != ""
		if !p.AllowUnauthenticated && mayBeBrowser && !isSafeFromRebinding(r.Host) {
			return caller, http.StatusForbidden, errForeignHost
		}
		return caller, http.StatusOK, nil
	}
	caller, known := p.Keyring.identifyRequest(r)
	if !known {
		return caller, http.StatusUnauthorized, errors.New("the token is missing or not known")
	}
	if err := caller.checkRoute(r); err != nil {
		return caller, http.StatusForbidden, err
	}
	return caller, http.StatusOK, nil
}

// MayRead reports whether a request has the read role. It is for a GET route that answers
// anyone, but tells a reader more. If the server asks for no credential, everyone is a reader.
func (p Policy) MayRead(r *http.Request) bool {
	if !p.Keyring.GuardsHTTP() {
		return true
	}
	_, _, err := p.Admit(r)
	return err == nil
}

// isSafeFromRebinding reports whether a host is localhost or an IP address. A hostile site
// could point any other name at loopback, and its pages would then be same-origin with this server.
func isSafeFromRebinding(host string) bool {
	name := strings.ToLower((&url.URL{Host: host}).Hostname())
	_, err := netip.ParseAddr(name)
	return err == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
}

func onlyReads(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

func (c Caller) checkRoute(r *http.Request) error {
	reads := onlyReads(r)
	switch {
	case r.Pattern == IngestRoute:
		return c.CheckIngest(r.PathValue("cluster"))
	case c.Role == config.RoleService, c.Role == config.RoleWrite, c.Role == config.RoleRead && reads:
		return nil
	case reads:
		return fmt.Errorf("%q has the role %s, and this needs read", c.Name, c.Role)
	}
	return fmt.Errorf("%q has the role %s, and this needs write", c.Name, c.Role)
}

// identifyRequest tries each way in which a caller can prove who they are. An unknown
// token does not end the search, since a proxy may pass on a token of its own.
func (k *Keyring) identifyRequest(r *http.Request) (Caller, bool) {
	if caller, known := k.Identify(authorizationToken(r)); known {
		return caller, true
	}
	if r.Pattern == IngestRoute {
		// Firehose and Pub/Sub push cannot put a fixed token in Authorization. URLs get
		// into logs, so only an ingest token is accepted this way.
		for _, token := range []string{r.Header.Get("X-Amz-Firehose-Access-Key"), r.URL.Query().Get("token")} {
			if caller, known := k.Identify(token); known && caller.Role == config.RoleIngest {
				return caller, true
			}
		}
	}
	return k.identifyProxied(r)
}

// authorizationToken returns a bearer token or the password of basic authentication, or "" if the request has neither.
func authorizationToken(r *http.Request) (token string) {
	if _, password, isBasic := r.BasicAuth(); isBasic {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// identifyProxied returns the user that the authenticating proxy names, if the request came through the proxy.
func (k *Keyring) identifyProxied(r *http.Request) (Caller, bool) {
	proxy := k.settings.Proxy
	if proxy == nil {
		return Caller{}, false
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // No range holds an address that did not parse.
	knowsSecret := !proxy.Secret().IsSet() || k.current.get().proxy.has(digestOf(r.Header.Get(proxySecretHeader)))
	// Two users mean that the proxy has added its header to the client's own.
	users := r.Header.Values(proxy.UserHeader)
	if !proxy.Trusts(peer.Addr()) || !knowsSecret || len(users) != 1 || users[0] == "" {
		return Caller{}, false
	}
	caller := Caller{Name: users[0], Role: config.RoleRead}
	groups := strings.Join(r.Header.Values(proxy.GroupsHeader), ",")
	for group := range strings.SplitSeq(groups, ",") {
		if slices.Contains(proxy.WriteGroups, strings.TrimSpace(group)) {
			caller.Role = config.RoleWrite
		}
	}
	return caller, true
}
