package config

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/auditsift/auditsift/proto/subject"
)

// Auth says who may call the server. With nothing set, everyone may.
type Auth struct {
	Credentials []Credential `yaml:"credentials"`
	Proxy       *Proxy       `yaml:"proxy"`
}

// The roles of a credential.
const (
	RoleIngest  = "ingest"
	RoleRead    = "read"
	RoleWrite   = "write"
	RoleService = "service"
)

// Credential is a named set of tokens and the role that they grant.
type Credential struct {
	Name string `yaml:"name"`
	Role string `yaml:"role"`
	// Clusters are the names, or prefixes ending in *, that an ingest credential may write as.
	Clusters  []string `yaml:"clusters"`
	TokenFile string   `yaml:"tokenFile"`
	TokenEnv  string   `yaml:"tokenEnv"`
}

// Tokens returns the secret that holds the credential's tokens, one on each line.
func (c Credential) Tokens() Secret { return Secret{c.TokenFile, c.TokenEnv} }

// Proxy is an authenticating proxy, which is trusted to name the user in a header. A
// request counts as the proxy's only if it has the secret, where one is set, and comes
// from one of the trusted addresses, where those are set.
type Proxy struct {
	UserHeader   string   `yaml:"userHeader"`
	GroupsHeader string   `yaml:"groupsHeader"`
	WriteGroups  []string `yaml:"writeGroups"`
	SecretFile   string   `yaml:"secretFile"`
	SecretEnv    string   `yaml:"secretEnv"`
	// TrustedAddresses are IP addresses and CIDR ranges.
	TrustedAddresses []string `yaml:"trustedAddresses"`
}

// Secret returns the secrets that the proxy may send, one on each line.
func (p Proxy) Secret() Secret { return Secret{p.SecretFile, p.SecretEnv} }

// Trusts reports whether an address is among TrustedAddresses. If that list is empty, any address is trusted.
func (p Proxy) Trusts(peer netip.Addr) bool {
	return len(p.TrustedAddresses) == 0 || slices.ContainsFunc(p.TrustedAddresses, func(text string) bool {
		return addressRange(text).Contains(peer.Unmap().WithZone(""))
	})
}

// addressRange parses an IP address or a CIDR range. If the text is neither, the
// result is invalid and contains no address.
func addressRange(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen())
	}
	prefix, _ := netip.ParsePrefix(text)
	return prefix
}

var (
	credentialName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,252}$`)
	headerName     = regexp.MustCompile(`^[\w-]+$`)
)

func (a Auth) validate() *mistake {
	for i, credential := range a.Credentials {
		bad := credential.validate()
		if slices.ContainsFunc(a.Credentials[:i], func(earlier Credential) bool { return earlier.Name == credential.Name }) {
			bad = wrong("name", fmt.Sprintf("two credentials are named %q", credential.Name))
		}
		if bad != nil {
			return bad.under("credentials", strconv.Itoa(i))
		}
	}
	if a.Proxy == nil {
		return nil
	}
	return a.Proxy.validate().under("proxy")
}

func (c Credential) validate() *mistake {
	switch {
	case !credentialName.MatchString(c.Name):
		return wrong("name", "a credential needs a name of letters, digits, dots, dashes and underscores")
	case !slices.Contains([]string{RoleIngest, RoleRead, RoleWrite, RoleService}, c.Role):
		return wrong("role", "role must be ingest, read, write or service")
	case (c.TokenFile == "") == (c.TokenEnv == ""):
		return wrong("tokenFile", "a credential needs one of tokenFile and tokenEnv")
	case c.Role == RoleIngest && len(c.Clusters) == 0:
		return wrong("clusters", "an ingest credential needs clusters: names, or prefixes ending in *")
	case c.Role != RoleIngest && c.Clusters != nil:
		return wrong("clusters", "only an ingest credential can be limited to clusters; this one would reach them all")
	}
	for i, pattern := range c.Clusters {
		if err := subject.CheckCluster(pattern); err != nil {
			return wrongItem("clusters", i, err.Error())
		}
		if strings.Contains(strings.TrimSuffix(pattern, "*"), "*") {
			return wrongItem("clusters", i, fmt.Sprintf("%q can have a * only at its end", pattern))
		}
	}
	return nil
}

func (p Proxy) validate() *mistake {
	switch {
	case !headerName.MatchString(p.UserHeader):
		return wrong("userHeader", "userHeader must name the header in which the proxy gives the user, such as X-Forwarded-User")
	case (p.GroupsHeader != "" || len(p.WriteGroups) > 0) && !headerName.MatchString(p.GroupsHeader):
		return wrong("groupsHeader", "groupsHeader must name the header in which the proxy gives the groups, such as X-Forwarded-Groups")
	case slices.Contains(p.WriteGroups, ""):
		return wrong("writeGroups", "an item of writeGroups is empty")
	case p.SecretFile != "" && p.SecretEnv != "":
		return wrong("secretEnv", "give only one of secretFile and secretEnv")
	case !p.Secret().IsSet() && len(p.TrustedAddresses) == 0:
		return wrong("userHeader", "the proxy needs secretFile, secretEnv or trustedAddresses, or anyone could send its headers")
	}
	for i, text := range p.TrustedAddresses {
		if !addressRange(text).IsValid() {
			return wrongItem("trustedAddresses", i, fmt.Sprintf("%q must be an IP address or a range such as 10.0.0.0/24", text))
		}
	}
	return nil
}
