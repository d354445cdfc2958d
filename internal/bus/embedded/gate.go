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

// gate lets clients in by their tokens. A service joins the store's account, and
// each ingest credential an account of its own, from which only [relays] lead out.
type gate struct {
	keyring *auth.Keyring
	server  *server.Server
	relays  *relays
	log     *slog.Logger
	// refused counts logins.
	refused atomic.Uint64

	mutex sync.Mutex
	// admitted is keyed by the server's id for a client.
	admitted map[uint64]auth.Caller
}

// open must come before the server starts.
func (g *gate) open(embedded *server.Server) (shut func()) {
	g.server, g.admitted = embedded, map[uint64]auth.Caller{}
	g.relays = &relays{server: embedded, log: g.log, byCredential: map[string]*relay{}}
	ctx, stop := context.WithCancel(context.Background())
	go g.patrol(ctx)
	return func() {
		stop()
		g.relays.close()
	}
}

// Check implements [server.Authentication].
func (g *gate) Check(client server.ClientAuthentication) bool {
	admitted := g.admit(client)
	if !admitted {
		g.refused.Add(1)
	}
	return admitted
}

func (g *gate) admit(client server.ClientAuthentication) bool {
	given, peer := client.GetOpts(), client.RemoteAddress()
	if peer == nil || client.Kind() != server.CLIENT {
		return false
	}
	if peer.Network() == "pipe" {
		// Only this process can make a pipe. A relay names the credential that it serves.
		if given.Username != "" {
			client.RegisterUser(&server.User{Account: g.accountOf(given.Username)})
		}
		return true
	}
	caller, _ := g.keyring.Identify(cmp.Or(given.Token, given.Password))
	user := &server.User{Username: caller.Name, Account: g.server.GlobalAccount()}
	switch caller.Role {
	case config.RoleService:
	case config.RoleIngest:
		if err := g.relays.start(caller); err != nil {
			g.log.Error("cannot relay for a credential", slog.String("credential", caller.Name), slog.Any("cause", err))
			return false
		}
		user.Account = g.accountOf(caller.Name)
		user.Permissions = &server.Permissions{
			Publish:   &server.SubjectPermission{Allow: []string{subject.AllEvents, subject.AllRaw}},
			Subscribe: &server.SubjectPermission{Allow: []string{"_INBOX.>"}},
		}
	default:
		return false
	}
	client.RegisterUser(user)
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.admitted[client.GetID()] = caller
	return true
}

func (g *gate) accountOf(credential string) *server.Account {
	account, _ := g.server.LookupOrRegisterAccount("ingest-" + subject.Escape(credential))
	return account
}

// patrol disconnects the clients whose tokens have gone, until the context ends.
func (g *gate) patrol(ctx context.Context) {
	for ticks := time.Tick(auth.ReloadInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for _, id := range g.takeRevoked() {
			_ = g.server.DisconnectClientByID(id) // It fails if the client has just left.
		}
	}
}

// takeRevoked also forgets the clients that have left.
func (g *gate) takeRevoked() (ids []uint64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for id, caller := range g.admitted {
		if g.server.GetClient(id) == nil {
			delete(g.admitted, id)
		} else if !g.keyring.StillValid(caller) {
			g.log.Info("disconnecting a NATS client whose token is gone", slog.String("credential", caller.Name))
			delete(g.admitted, id)
			ids = append(ids, id)
		}
	}
	return ids
}
