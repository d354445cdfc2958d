package service

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/config"
)

// ListenerFlags is where a process serves HTTP, and how its listeners are protected.
type ListenerFlags struct {
	// Address is the host and port to listen on. If it is empty, the process serves no HTTP.
	Address string

	certFile, keyFile    string
	allowUnauthenticated bool
}

// Policy reads the certificate and the tokens, and returns the policy that protects a listener with them.
func (l *ListenerFlags) Policy(settings config.Auth, log *slog.Logger) (policy auth.Policy, err error) {
	policy.AllowUnauthenticated = l.allowUnauthenticated
	policy.TLS, err = auth.ServerTLS(l.certFile, l.keyFile, log)
	if err != nil {
		return policy, err
	}
	policy.Keyring, err = auth.NewKeyring(settings, log)
	return policy, err
}

// open gives a process its listener. A process that serves only health checks and metrics
// asks for no credential, so it can share a config whose token files it does not have.
func (l *ListenerFlags) open(ctx context.Context, process *Process) (err error) {
	log := process.Env.Log
	var settings config.Auth
	hasRoutes := slices.ContainsFunc(process.Services, func(stage Service) bool { return len(stage.Routes) > 0 })
	if hasRoutes {
		settings = process.Env.Config.Auth
	}
	process.Policy, err = l.Policy(settings, log)
	if err != nil {
		return err
	}
	if hasRoutes {
		if err := process.Policy.CheckExposure("--listen", l.Address, process.Policy.Keyring.GuardsHTTP(), log); err != nil {
			return err
		}
	}
	process.Listener, err = new(net.ListenConfig).Listen(ctx, "tcp", l.Address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	if process.Policy.TLS != nil {
		process.Listener = tls.NewListener(process.Listener, process.Policy.TLS)
	}
	return nil
}
