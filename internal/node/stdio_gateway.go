package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/bridge"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/local"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// stdioSession is what one stdio client is served. A bridge sends it to its serve as JSON.
type stdioSession struct {
	Namespace, Tenant string
	Endpoint          gateway.Endpoint
	// Servers, if there are any, are the only ones in the merged view.
	Servers []string
	// Toolset is left out unless it is set, since a serve refuses a member that it does not know.
	Toolset string `json:",omitempty"`
	// Local has the folder and the variables of the stdio process.
	Local local.Options
}

// stdioGateway serves stdio clients: the process's own, or those that bridge to a serve.
type stdioGateway struct {
	services *services
	tokens   *access.Directory
	gateway  *gateway.Gateway
	// registerWait is how long a server that is named may take to be registered.
	registerWait time.Duration
}

// open checks a session, and returns the function that serves it.
func (g stdioGateway) open(ctx context.Context, s stdioSession) (bridge.Session, error) {
	if s.Namespace != g.services.fleet.options.Namespace {
		return nil, bridge.ErrUnsupported
	}
	c, err := g.services.client(ctx, s.Tenant)
	if err != nil {
		return nil, err
	}
	key, err := g.services.fleet.key()
	if err != nil {
		return nil, err
	}
	s.Endpoint.Local = local.New(key, g.services.log, s.Local)
	caller := *g.tokens.Local(s.Tenant)
	if s.Toolset != "" {
		caller = *caller.Pick(s.Toolset)
		if err := awaitToolset(ctx, &caller, g.registerWait); err != nil {
			return nil, err
		}
	}
	picked := caller // before it is cut down to the servers
	for _, name := range append(slices.Clip(s.Servers), s.Endpoint.Server) {
		if name == "" {
			continue
		}
		switch server := awaitRegistered(ctx, c, s.Endpoint.Local, name, g.registerWait); {
		case server == "":
			return nil, fmt.Errorf("tenant %q has no server %q", s.Tenant, name)
		case !picked.May(access.See, access.Server(server)):
			return nil, fmt.Errorf("tool set %q has no server %q", s.Toolset, name)
		case name == s.Endpoint.Server:
			s.Endpoint.Server = server
		default:
			caller.Servers = append(caller.Servers, glob.Quote(server))
		}
	}
	return func(ctx context.Context, in io.Reader, out io.Writer) error {
		return g.gateway.ServeStdio(ctx, &caller, s.Endpoint, in, out)
	}, nil
}

// awaitToolset returns why the caller's tool set cannot be used, unless that ends in time.
func awaitToolset(ctx context.Context, caller *access.Caller, limit time.Duration) error {
	deadline := time.Now().Add(limit)
	for pace := store.Backoff(ctx); ; {
		refusal := caller.CheckToolsets(ctx)
		if refusal == nil {
			return nil
		}
		if time.Now().After(deadline) || !store.Pause(pace) {
			return errors.New(refusal.Message)
		}
	}
}

// awaitRegistered returns the server that the client means by a name, or "" if none comes in time.
func awaitRegistered(ctx context.Context, c *client.Client, as rpc.Local, name string, limit time.Duration) string {
	if server := catalog.LocalServer(c.Snapshot(), as, name); server != "" {
		return server
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for change := range c.Watch(ctx) {
		if !strings.HasPrefix(change.Name, name) { // a project's server may have its folder added
			continue
		}
		if server := catalog.LocalServer(c.Snapshot(), as, name); server != "" {
			return server
		}
	}
	return ""
}

// listenForBridges gives sessions to the stdio processes of a background serve. One that
// is run by hand does so only where such a serve has been, whose clients may still be open.
// It returns the function that drains them.
func listenForBridges(s *services, r *routes) (stop func(context.Context)) {
	dir := s.fleet.DataDir()
	if s.fleet.embedded == nil || !s.fleet.embedded.Background() && !bridge.HasSocket(dir) {
		return func(context.Context) {}
	}
	// They have the defaults of stdio, whatever the flags of serve.
	g, closeGateway := s.newGateway(gateway.Options{}, r.fleetID)
	r.closers = append(r.closers, closeGateway)
	// A client may start just after its server was written to the folder's servers file.
	const registerWait = 2 * time.Second
	listener, err := bridge.Listen(dir, stdioGateway{services: s, tokens: r.tokens, gateway: g, registerWait: registerWait}.open)
	if err != nil {
		s.log.Warn("the data folder can have no socket, so each stdio process takes more memory", "error", err)
		return func(context.Context) {}
	}
	return listener.Stop
}
