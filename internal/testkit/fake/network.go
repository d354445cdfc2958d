package fake

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// Network is a network in memory. A testing/synctest bubble needs one, because its clock
// stands still while a goroutine waits on a socket. Create the Network inside the bubble.
// The zero Network is ready to use.
type Network struct {
	mutex     sync.Mutex
	listeners map[string]*pipeListener
}

// NewJira is like the function [NewJira], but the server is on this network.
func (n *Network) NewJira(t testing.TB, edition string, searchLag time.Duration) *Jira {
	return newJira(t, n.Serve, edition, searchLag)
}

// NewSlack is like the function [NewSlack], but the server is on this network.
func (n *Network) NewSlack(t testing.TB) *Slack { return newSlack(t, n.Serve) }

// Serve starts a server on this network. The caller must close the server.
func (n *Network) Serve(handler http.Handler) *httptest.Server {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.listeners == nil {
		n.listeners = map[string]*pipeListener{}
	}
	address := fmt.Sprintf("server-%d.invalid:80", len(n.listeners))
	listener := &pipeListener{address: pipeAddress(address), accepted: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[address] = listener
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	return server
}

// Transport returns a transport that reaches the servers on this network, and nothing else.
func (n *Network) Transport() http.RoundTripper { return &http.Transport{DialContext: n.dial} }

func (n *Network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.mutex.Lock()
	listener := n.listeners[address]
	n.mutex.Unlock()
	if listener == nil {
		return nil, fmt.Errorf("the network in memory has no server at %s", address)
	}
	clientEnd, serverEnd := net.Pipe()
	select {
	case listener.accepted <- serverEnd:
		return clientEnd, nil
	case <-listener.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// pipeListener is a [net.Listener] whose connections are pipes.
type pipeListener struct {
	address   pipeAddress
	accepted  chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return l.address }

type pipeAddress string

func (pipeAddress) Network() string  { return "pipe" }
func (a pipeAddress) String() string { return string(a) }
