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

// IngestRoute is the one route that an ingest credential opens. Any other needs
// the read role for GET and HEAD and the write role otherwise, so a new route is
// guarded from the start.
const IngestRoute = "POST /v1/ingest/{cluster}"

const proxySecretHeader = "X-Auditsift-Proxy-Secret"

var crossSite = http.NewCrossOriginProtection()

// Admit judges a request that a ServeMux has matched. With an error comes the
// status to answer. The caller is nameless where no credential is asked for.
func (p Policy) Admit(r *http.Request) (caller Caller, status int, err error) {
	if crossSite.Check(r) != nil {
		return caller, http.StatusForbidden, errors.New("a page from another site may not change anything here")
	}
	if !p.Keyring.GuardsHTTP() {
		// A browser gives its Origin with every write, so a shipper can use any name.
		mayBeBrowser := onlyReads(r) || r.Header.Get("Origin") != ""
		if !p.AllowUnauthenticated && mayBeBrowser && !cannotBeRebound(r.Host) {
			return caller, http.StatusForbidden, errors.New("with no credentials configured, this server answers only to localhost or an IP address; set auth in its config, or start it with --allow-unauthenticated")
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

// MayRead is for a GET route that answers anyone, but tells a reader more. Where no
// credential is asked for, everyone is a reader.
func (p Policy) MayRead(r *http.Request) bool {
	if !p.Keyring.GuardsHTTP() {
		return true
	}
	_, _, err := p.Admit(r)
	return err == nil
}

// cannotBeRebound is false for a name that a hostile site could point at
// loopback, which would make its pages same-origin with this server.
func cannotBeRebound(host string) bool {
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

// identifyRequest goes on past a token that it does not know, since a proxy may
// pass on one of its own.
func (k *Keyring) identifyRequest(r *http.Request) (Caller, bool) {
	if caller, known := k.Identify(authorization(r)); known {
		return caller, true
	}
	if r.Pattern == IngestRoute {
		// Firehose and Pub/Sub push cannot put a fixed token in Authorization. URLs get
		// into logs, so no token that can read is taken this way.
		for _, token := range []string{r.Header.Get("X-Amz-Firehose-Access-Key"), r.URL.Query().Get("token")} {
			if caller, known := k.Identify(token); known && caller.Role == config.RoleIngest {
				return caller, true
			}
		}
	}
	return k.identifyProxied(r)
}

func authorization(r *http.Request) (token string) {
	if _, password, isBasic := r.BasicAuth(); isBasic {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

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
	for group := range strings.SplitSeq(strings.Join(r.Header.Values(proxy.GroupsHeader), ","), ",") {
		if slices.Contains(proxy.WriteGroups, strings.TrimSpace(group)) {
			caller.Role = config.RoleWrite
		}
	}
	return caller, true
}
