// Package signin is the OAuth authorization server that MCP clients see.
//
// It learns who a person is from an OIDC provider, or from a toolberth token that they paste,
// and makes an [access.Grant] of it. It keeps nothing itself, so any gateway serves any step:
// a registered client is its signed ID, a sign-in under way is sealed in the browser, and a
// grant is in the store.
//
//	metadata.go   what a client reads first
//	register.go   dynamic registration; documents.go has the other way to be a client
//	authorize.go  the consent page, and the code
//	callback.go   the browser's trip to the provider, to which provider.go speaks
//	token.go      codes and refresh tokens for access tokens; revocation
//	machines.go   the provider's own JWTs
//	visitor.go    signing in to the gateway's other pages
//	policy.go     which claims give which rights
package signin

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	authorizePath = "/oauth/authorize"
	callbackPath  = "/oauth/callback"
	tokenPath     = "/oauth/token" //nolint:gosec // a route
	registerPath  = "/oauth/register"
	revokePath    = "/oauth/revoke"

	// maxBody bounds what anyone may post.
	maxBody = 32 << 10
	// stepTimeout bounds a request's work with the store and the provider.
	stepTimeout   = 20 * time.Second
	sweepInterval = 5 * time.Minute
)

// Options configure a [Server]. All but URL, Policy, Guarded and Open are required.
type Options struct {
	// URL is --public-url, and Own the listener's own URL.
	URL access.PublicURL
	Own string
	// Policy is nil without an identity provider.
	Policy    *Policy
	Directory *access.Directory
	// Store is where audit records go, and Tenant whose they are if the person has none.
	Store  *store.Store
	Tenant string
	Key    *seal.Key
	// Guarded fetches from URLs that strangers choose. Without it every client must register.
	Guarded http.RoundTripper
	// Open is who a visitor of [Server.Pages] is without signing in, as under --no-auth.
	Open *access.Caller
	Log  *slog.Logger
}

// Server serves the steps of signing in.
type Server struct {
	url     access.PublicURL
	open    *access.Caller
	clients clients
	browser browser
	grants  grants
	// provider is nil if there is none.
	provider *provider
	log      *slog.Logger

	stop       context.CancelFunc
	background sync.WaitGroup
}

// New returns a server, and has the directory's bearer check take what it issues. It does
// not wait for the provider.
func New(o Options) *Server {
	s := &Server{
		url: o.URL, open: o.Open, log: o.Log,
		clients: clients{o.Key, newDocuments(o.Guarded)},
		browser: browser{o.Key, o.URL},
		grants:  grants{o.Directory.Grants(), o.Store, o.Tenant, o.Log},
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	door := access.Door{URL: o.URL, SignIn: true}
	if o.Policy != nil {
		s.provider = newProvider(o.Policy)
		door.JWT = newMachines(s.provider, o).caller
		s.background.Go(func() {
			if _, err := s.provider.discover(ctx); err != nil && ctx.Err() == nil {
				o.Log.Warn("nobody can sign in until the identity provider answers", "error", err)
			}
		})
	}
	o.Directory.SetDoor(door)
	s.background.Go(func() { s.grants.sweep(ctx) })
	return s
}

// Close waits for the server's own goroutines.
func (s *Server) Close() {
	s.stop()
	s.background.Wait()
	if s.provider != nil {
		s.provider.client.CloseIdleConnections()
	}
}

// Mount adds the server's routes, none of which needs a token.
func (s *Server) Mount(mux *http.ServeMux) {
	mux.Handle("GET "+access.ResourceMetadataPath, s.step(resourceMetadata))
	mux.Handle("GET "+access.ResourceMetadataPath+"/mcp", s.step(resourceMetadata))
	mux.Handle("GET "+access.ResourceMetadataPath+"/mcp/", s.step(resourceMetadata))
	mux.Handle("GET /.well-known/oauth-authorization-server", s.step(s.serverMetadata))
	mux.Handle("POST "+registerPath, s.step(s.clients.register))
	mux.Handle("GET "+authorizePath, s.page(s.step(s.authorize)))
	mux.Handle("POST "+authorizePath, s.page(s.step(s.consent)))
	mux.Handle("GET "+callbackPath, s.page(s.step(s.callback)))
	mux.Handle("POST "+tokenPath, s.step(s.token))
	mux.Handle("POST "+revokePath, s.step(s.revoke))
	mux.Handle("POST /oauth/session", s.page(bounded(s.startVisit)))
	mux.Handle("POST /oauth/sign-out", s.page(bounded(s.endVisit)))
	mux.HandleFunc("GET /oauth/provider", s.describeProvider)
}

// step passes on a request with the origin that it is for, which is also the issuer.
func (s *Server) step(next func(w http.ResponseWriter, r *http.Request, origin string)) http.Handler {
	return bounded(func(w http.ResponseWriter, r *http.Request) {
		origin := s.url.Of(r)
		if origin == "" {
			http.Error(w, "Signing in needs the gateway to know its URL: start it with --public-url URL.", http.StatusNotFound)
			return
		}
		next(w, r, origin)
	})
}

// bounded limits the body and the time of a request that anyone may send.
func bounded(next http.HandlerFunc) http.Handler {
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), stepTimeout)
		defer cancel()
		if r.Method == http.MethodPost {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stepTimeout)) // every listener supports it
		}
		next(w, r.WithContext(ctx))
	}), maxBody)
}
