// Package auth decides who may do what: tokens and their roles, an
// authenticating proxy, and the certificate that the listeners show.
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
	// proof is the token that was shown, by which Keyring.StillValid knows it.
	proof digest
}

// CheckIngest fails unless the caller may write as a cluster, by its unescaped name.
func (c Caller) CheckIngest(cluster string) error {
	covers := func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return cluster == pattern || open && strings.HasPrefix(cluster, prefix)
	}
	if c.Role == config.RoleService || c.Role == config.RoleIngest && slices.ContainsFunc(c.clusters, covers) {
		return nil
	}
	return fmt.Errorf("%q may not send as the cluster %.253q", c.Name, cluster)
}

// digest gives every token one length, so that comparing does not give that away.
type digest [sha256.Size]byte

func digestOf(token string) digest { return sha256.Sum256([]byte(token)) }

type tokens []digest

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

// Keyring is the configured tokens, as their files now have them.
type Keyring struct {
	settings config.Auth
	current  *reloaded[secrets]
}

type secrets struct {
	byCredential map[string]tokens
	proxy        tokens
}

// NewKeyring fails if a token cannot be read, or belongs to two credentials. If
// that comes about later, it is logged and those tokens stop working.
func NewKeyring(settings config.Auth, log *slog.Logger) (*Keyring, error) {
	current, err := newReloaded(log, func(secrets) (secrets, error) { return readSecrets(settings) })
	return &Keyring{settings, current}, err
}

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
		if read.byCredential[credential.Name] = own; err != nil {
			failures = errors.Join(failures, fmt.Errorf("credential %q: %w", credential.Name, err))
		}
	}
	if settings.Proxy != nil && settings.Proxy.Secret().IsSet() {
		var err error
		if read.proxy, err = readTokens(settings.Proxy.Secret()); err != nil {
			failures = errors.Join(failures, fmt.Errorf("auth.proxy: %w", err))
		}
	}
	return read, failures
}

// HasCredentials is false for a nil keyring too.
func (k *Keyring) HasCredentials() bool { return k != nil && len(k.settings.Credentials) > 0 }

// GuardsHTTP reports whether HTTP callers must say who they are.
func (k *Keyring) GuardsHTTP() bool { return k.HasCredentials() || k != nil && k.settings.Proxy != nil }

// Identify compares a token with every one that is known, whichever matches.
func (k *Keyring) Identify(token string) (caller Caller, known bool) {
	proof, now, matches := digestOf(token), k.current.get(), 0
	for _, credential := range k.settings.Credentials {
		if now.byCredential[credential.Name].has(proof) {
			caller = Caller{credential.Name, credential.Role, credential.Clusters, proof}
			matches++
		}
	}
	if matches != 1 {
		return Caller{}, false
	}
	return caller, true
}

// StillValid reports whether the token by which Identify knew a caller is still there.
func (k *Keyring) StillValid(caller Caller) bool {
	return k.current.get().byCredential[caller.Name].has(caller.proof)
}
