package node

import (
	"fmt"
	"net/netip"
	"net/url"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/netaddr"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/signin"
)

// signInOptions are what signing in needs besides the listener's URLs.
type signInOptions struct {
	// policy is nil without --sign-in.
	policy *signin.Policy
	// networks are the private ranges in which clients' metadata documents may be.
	networks    []netip.Prefix
	noDocuments bool
}

// readSignIn reads the --sign-in file, if any, for a listener that is bound.
func readSignIn(o Options, web *listener) (s signInOptions, err error) {
	if web == nil {
		return s, nil
	}
	s.noDocuments = o.Listen.NoClientDocuments
	if o.Worker != nil {
		s.networks = o.Worker.Options.AllowNetworks
	}
	if u, _ := url.Parse(string(o.Listen.PublicURL)); u.Scheme == "http" && !netaddr.IsLoopback(u.Hostname()) {
		o.Fleet.Logger.Warn("--public-url is not https: tokens cross the network in the clear, and most clients refuse to sign in")
	}
	path := o.Listen.SignInFile
	if path == "" {
		return s, nil
	}
	if o.Listen.PublicURL == "" && !web.site.Loopback {
		return s, fmt.Errorf("--sign-in needs --public-url, since the listener at %s is not on loopback", o.Listen.Addr)
	}
	if s.policy, err = signin.Load(path, o.Fleet.Tenant); err != nil {
		return s, fmt.Errorf("--sign-in %s: %w", path, err)
	}
	return s, nil
}

// addSignIn adds the routes by which clients and people sign in.
func (r *routes) addSignIn(s *services, o routeOptions, key *seal.Key, anonymous *access.Caller) {
	guard := netguard.New(o.signIn.networks)
	options := signin.Options{
		URL: o.public, Own: o.url, Policy: o.signIn.policy, Directory: r.tokens, Store: s.fleet.Store,
		Tenant: s.fleet.options.Tenant, Key: key, Open: anonymous, Log: s.log,
	}
	if !o.signIn.noDocuments {
		options.Guarded = guard
	}
	r.signIn = signin.New(options)
	r.closers = append(r.closers, guard.Close, r.signIn.Close)
	r.signIn.Mount(r.mux)
}
