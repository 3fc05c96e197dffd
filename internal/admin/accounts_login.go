package admin

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/registry"
)

// LoginTime is how long a person has to log in at a server's provider.
const LoginTime = 10 * time.Minute

const ticketFormat = 1

// Departure sends a person's browser to a server's provider.
type Departure struct {
	Address string
	// State comes back in the provider's answer. The browser keeps Ticket until then, which
	// opens only for the caller who began, on any gateway.
	State  string
	Ticket []byte
}

// ticket is a login under way. It is never stored.
type ticket struct {
	Format  int       `json:"v"`
	Server  string    `json:"server"`
	Expires time.Time `json:"expires"`
	// Identity is the server's, so that no code or token goes to one that has changed since.
	Identity string        `json:"identity"`
	Login    oauth.Pending `json:"login"`
}

func (a Accounts) ticketBinding() []string {
	return []string{"personal login", a.caller.Tenant, a.caller.Name}
}

// BeginLogin starts the caller's login to a server, which comes back to redirectURI.
func (a Accounts) BeginLogin(ctx context.Context, server, redirectURI string) (Departure, error) {
	return a.beginLogin(ctx, server, redirectURI, false)
}

func (a Accounts) beginLogin(ctx context.Context, server, redirectURI string, noResource bool) (Departure, error) {
	r, spec, err := a.openRunning(ctx, server)
	if err != nil {
		return Departure{}, err
	}
	web, err := a.web(spec.Endpoint)
	if err != nil {
		return Departure{}, err
	}
	o, err := loginOptions(ctx, a.store, a.key, r, spec, a.caller.Name)
	if err != nil {
		return Departure{}, err
	}
	o.NoResource = noResource
	address, pending, err := oauth.Begin(ctx, registry.WithoutSharedCredential(spec), web, redirectURI, o)
	if err != nil {
		return Departure{}, events.Errorf(events.Unavailable, "the login to %q cannot begin: %v", server, err)
	}
	plain, err := json.Marshal(ticket{ticketFormat, server, time.Now().Add(LoginTime), r.Identity, pending})
	return Departure{address, pending.State, a.key.Seal(plain, a.ticketBinding()...)}, err
}

// FinishLogin takes the provider's answer, and stores the login in place of what the caller
// had. It returns the server's name, and a departure if the person must go there once more.
func (a Accounts) FinishLogin(ctx context.Context, sealed []byte, answer url.Values) (server string, again *Departure, err error) {
	var t ticket
	plain, err := a.key.Open(sealed, a.ticketBinding()...)
	if err != nil || json.Unmarshal(plain, &t) != nil || t.Format != ticketFormat || time.Now().After(t.Expires) {
		return "", nil, events.Errorf(events.Denied, "this login was not begun by you in this browser, or it has ended; begin it again")
	}
	r, spec, err := a.openRunning(ctx, t.Server)
	if err != nil {
		return "", nil, err
	} else if r.Identity != t.Identity {
		return "", nil, events.Errorf(events.Denied, "server %q has changed since this login began; begin it again", t.Server)
	}
	web, err := a.web(spec.Endpoint)
	if err != nil {
		return "", nil, err
	}
	grant, err := t.Login.Finish(ctx, registry.WithoutSharedCredential(spec), web, answer)
	if errors.Is(err, oauth.ErrResourceRefused) {
		departure, err := a.beginLogin(ctx, t.Server, t.Login.RedirectURI, true)
		return t.Server, &departure, err
	} else if err != nil {
		return "", nil, events.Errorf(events.Denied, "logging in to %q: %v", t.Server, err)
	}
	return t.Server, nil, a.replace(ctx, r, spec, audit.Login, registry.Credential{}, grant)
}
