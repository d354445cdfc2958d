package embedded

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/auditsift/auditsift/internal/auth"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/proto/subject"
)

// authenticator lets clients in by their tokens. A service joins the store's account. Each
// ingest credential joins an account of its own, which only its relay connects to the store.
type authenticator struct {
	keyring       *auth.Keyring
	log           *slog.Logger
	server        *server.Server
	relays        *relays
	refusedLogins atomic.Uint64
	// stopWatching ends disconnectRevoked.
	stopWatching context.CancelFunc

	mutex sync.Mutex
	// admitted holds who each connected client is, by the server's id for the client.
	admitted map[uint64]auth.Caller
}

// start must be called before the server starts.
func (a *authenticator) start(natsServer *server.Server) {
	a.server = natsServer
	a.admitted = map[uint64]auth.Caller{}
	a.relays = &relays{server: natsServer, log: a.log, byCredential: map[string]*relay{}}
	ctx, cancel := context.WithCancel(context.Background())
	a.stopWatching = cancel
	go a.disconnectRevoked(ctx)
}

func (a *authenticator) stop() {
	a.stopWatching()
	a.relays.close()
}

// Check implements [server.Authentication].
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	admitted := a.admit(client)
	if !admitted {
		a.refusedLogins.Add(1)
	}
	return admitted
}

// admit reports whether a client may connect, and if so puts the client in its account.
func (a *authenticator) admit(client server.ClientAuthentication) bool {
	login := client.GetOpts()
	peer := client.RemoteAddress()
	if peer == nil || client.Kind() != server.CLIENT {
		return false
	}
	// Only this process can connect by a pipe, so such a client needs no token. If it is a
	// relay, its username is the credential whose account it joins.
	if peer.Network() == "pipe" {
		if login.Username != "" {
			client.RegisterUser(&server.User{Account: a.ingestAccount(login.Username)})
		}
		return true
	}

	caller, _ := a.keyring.Identify(cmp.Or(login.Token, login.Password)) // An unknown token has no role.
	user := &server.User{Username: caller.Name}
	switch caller.Role {
	case config.RoleService:
		user.Account = a.server.GlobalAccount()
	case config.RoleIngest:
		if err := a.relays.start(caller); err != nil {
			a.log.Error("cannot relay for a credential", slog.String("credential", caller.Name), slog.Any("cause", err))
			return false
		}
		user.Account = a.ingestAccount(caller.Name)
		user.Permissions = &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{subject.AllEvents, subject.AllRaw}},
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
		}
	default:
		return false
	}
	client.RegisterUser(user)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.admitted[client.GetID()] = caller
	return true
}

// ingestAccount returns an ingest credential's own account, creating it if need be.
func (a *authenticator) ingestAccount(credential string) *server.Account {
	account, _ := a.server.LookupOrRegisterAccount("ingest-" + subject.Escape(credential))
	return account
}

// disconnectRevoked keeps disconnecting the clients whose tokens have been removed, until
// the context ends.
func (a *authenticator) disconnectRevoked(ctx context.Context) {
	ticks := time.Tick(auth.ReloadInterval)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for _, id := range a.takeRevoked() {
			_ = a.server.DisconnectClientByID(id) // This fails if the client has just left.
		}
	}
}

// takeRevoked returns the clients whose tokens are no longer valid. It forgets those
// clients, and also the clients that have left.
func (a *authenticator) takeRevoked() (ids []uint64) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	for id, caller := range a.admitted {
		switch {
		case a.server.GetClient(id) == nil:
			delete(a.admitted, id)
		case !a.keyring.StillValid(caller):
			a.log.Info("disconnecting a NATS client whose token is gone", slog.String("credential", caller.Name))
			delete(a.admitted, id)
			ids = append(ids, id)
		}
	}
	return ids
}
