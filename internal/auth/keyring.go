// Package auth decides who may do what. A [Keyring] knows the tokens and their roles,
// and a [Policy] protects a listener with a keyring, an authenticating proxy and TLS.
// Start at [Policy.Admit], which judges each HTTP request.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/config"
)

// Caller is someone who has proved who they are.
type Caller struct {
	Name, Role string
	clusters   []string
	// token is the digest of the token that the caller showed. Keyring.StillValid looks for it again.
	token digest
}

// CheckIngest returns an error unless the caller may send events as a cluster. It takes the cluster's unescaped name.
func (c Caller) CheckIngest(cluster string) error {
	covers := func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return cluster == pattern || isPrefix && strings.HasPrefix(cluster, prefix)
	}
	if c.Role == config.RoleService || c.Role == config.RoleIngest && slices.ContainsFunc(c.clusters, covers) {
		return nil
	}
	return fmt.Errorf("%q may not send as the cluster %.253q", c.Name, cluster)
}

// A digest is the hash of a token. All digests have one length, so the time that a
// comparison takes does not reveal a token's length.
type digest [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

type tokens []digest

// has takes the same time whichever token matches.
func (t tokens) has(wanted digest) bool {
	found := 0
	for i := range t {
		found |= subtle.ConstantTimeCompare(t[i][:], wanted[:])
	}
	return found == 1
}

func readTokens(secret config.Secret) (read tokens, err error) {
	text, err := secret.Read()
	for line := range strings.Lines(text) {
		if token := strings.TrimSpace(line); token != "" {
			read = append(read, digestOf(token))
		}
	}
	return read, err
}

// Keyring holds the configured tokens, and follows changes to their files.
type Keyring struct {
	settings config.Auth
	current  *reloader[secrets]
}

type secrets struct {
	byCredential map[string]tokens
	proxy        tokens
}

// NewKeyring reads the tokens. It fails if a token cannot be read, or belongs to two
// credentials. If either happens later, the error is logged and those tokens stop working.
func NewKeyring(settings config.Auth, log *slog.Logger) (*Keyring, error) {
	current, err := newReloader(log, func(secrets) (secrets, error) { return readSecrets(settings) })
	return &Keyring{settings, current}, err
}

// readSecrets returns every token that can be read, even when others cannot.
func readSecrets(settings config.Auth) (read secrets, failures error) {
	read.byCredential = map[string]tokens{}
	owners := map[digest]string{}
	for _, credential := range settings.Credentials {
		own, err := readTokens(credential.Tokens())
		for _, token := range own {
			if owner, taken := owners[token]; taken && owner != credential.Name {
				err = fmt.Errorf("it has a token that %q has too", owner)
			}
			owners[token] = credential.Name
		}
		read.byCredential[credential.Name] = own
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("credential %q: %w", credential.Name, err))
		}
	}
	if settings.Proxy != nil && settings.Proxy.Secret().IsSet() {
		var err error
		read.proxy, err = readTokens(settings.Proxy.Secret())
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("auth.proxy: %w", err))
		}
	}
	return read, failures
}

// HasCredentials reports whether any credential is configured. A nil keyring has none.
func (k *Keyring) HasCredentials() bool { return k != nil && len(k.settings.Credentials) > 0 }

// GuardsHTTP reports whether HTTP callers must say who they are.
func (k *Keyring) GuardsHTTP() bool { return k.HasCredentials() || k != nil && k.settings.Proxy != nil }

// Identify returns the caller that a token belongs to. A token of two credentials belongs
// to neither. Identify compares with every known token, so its timing reveals nothing.
func (k *Keyring) Identify(token string) (caller Caller, known bool) {
	shown := digestOf(token)
	current := k.current.get()
	matches := 0
	for _, credential := range k.settings.Credentials {
		if current.byCredential[credential.Name].has(shown) {
			caller = Caller{Name: credential.Name, Role: credential.Role, clusters: credential.Clusters, token: shown}
			matches++
		}
	}
	if matches != 1 {
		return Caller{}, false
	}
	return caller, true
}

// StillValid reports whether the token of a caller from [Keyring.Identify] is still configured.
func (k *Keyring) StillValid(caller Caller) bool {
	return k.current.get().byCredential[caller.Name].has(caller.token)
}
