package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/oauth"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
)

// Credentials stores the secrets and OAuth logins with which servers are reached.
// A holder is the name of the caller whose own they are, or what that person is shown as.
type Credentials struct {
	caller *access.Caller
	store  *store.Store
	key    *seal.Key
	audit  auditor
}

// NewCredentials returns the credentials of the caller's tenant. The key must be
// the fleet's.
func NewCredentials(caller *access.Caller, s *store.Store, key *seal.Key, log *slog.Logger) Credentials {
	return Credentials{caller, s, key, auditor{caller, s, log}}
}

// Set stores a holder's own headers or variables, in place of any earlier ones.
func (c Credentials) Set(ctx context.Context, server, holder string, credential registry.Credential) error {
	r, spec, err := c.open(ctx, server, true)
	if err == nil {
		holder, err = c.holder(ctx, holder)
	}
	switch {
	case err != nil:
		return err
	case spec.Endpoint.Command != "" && credential.Headers != nil:
		return fmt.Errorf("%q is a stdio server, which gets no headers: use --env", server)
	case spec.Endpoint.Command == "" && credential.Env != nil:
		return fmt.Errorf("%q is an HTTP server, which gets no variables: use --header", server)
	}
	credential.Format = registry.CredentialFormat
	plain, err := json.Marshal(credential)
	if err != nil {
		return err
	}
	began := time.Now()
	err = registry.CallerCredential(c.store, c.key, r, holder).Write(ctx, plain)
	if err == nil {
		err = registry.MarkCaller(ctx, c.store, r, holder, true)
	}
	c.audit.record(ctx, audit.Record{Act: audit.CredentialSet, Server: server, Name: holder}, began, err)
	if err != nil {
		return fmt.Errorf("storing the credential: %w", err)
	}
	return nil
}

// Remove drops a holder's own credential and login.
func (c Credentials) Remove(ctx context.Context, server, holder string) error {
	r, spec, err := c.open(ctx, server, false)
	if err == nil {
		holder, err = c.holder(ctx, holder)
	}
	if err != nil {
		return err
	} else if r.Callers[holder] == "" {
		return fmt.Errorf("caller %q has no credential of its own for %q", holder, server)
	}
	return dropCredential(ctx, c.audit, c.key, r, spec, holder)
}

func dropCredential(ctx context.Context, a auditor, key *seal.Key, r *events.Record, spec *events.Spec, holder string) error {
	began := time.Now()
	err := errors.Join(
		registry.CallerCredential(a.store, key, r, holder).Write(ctx, nil),
		registry.Grant(a.store, key, r, holder, spec.Endpoint.URL).Write(ctx, nil),
	)
	// The mark goes last, so that after a failure this can be run again.
	if err == nil {
		err = registry.MarkCaller(ctx, a.store, r, holder, false)
	}
	a.record(ctx, audit.Record{Act: audit.CredentialRemove, Server: r.Name, Name: holder}, began, err)
	if err != nil {
		return fmt.Errorf("dropping the credential: %w", err)
	}
	return nil
}

// Prompt is how a login reaches the person.
type Prompt struct {
	// Begin is given the server's record before anything else happens.
	Begin func(*events.Record)
	// Note is told what the person should know of the provider and the grant.
	Note func(string)
	// Show is given the address to log in at.
	Show func(address string) error
	// Paste may give the address that the browser ended up at.
	Paste io.Reader
}

// Login has a person log in to a server, and stores the grant: for the holder, or
// with "" for everyone. It returns the server's record.
func (c Credentials) Login(ctx context.Context, server, holder string, prompt Prompt) (*events.Record, error) {
	r, spec, err := c.open(ctx, server, holder != "")
	if err == nil {
		holder, err = c.holder(ctx, holder)
	}
	if err != nil {
		return nil, err
	} else if spec.Endpoint.URL == "" {
		return nil, fmt.Errorf("%q is a stdio server, which takes its credentials from its environment, not from a login", server)
	}
	began := time.Now()
	prompt.Begin(r)
	err = c.login(ctx, r, spec, holder, prompt)
	if err == nil && holder != "" {
		err = registry.MarkCaller(ctx, c.store, r, holder, true)
	}
	c.audit.record(ctx, audit.Record{Act: audit.Login, Server: server, Name: holder}, began, err)
	if err != nil {
		return nil, fmt.Errorf("logging in to %q: %w", server, err)
	}
	return r, nil
}

func (c Credentials) login(ctx context.Context, r *events.Record, spec *events.Spec, holder string, prompt Prompt) error {
	web, err := upstream.HTTPClient(spec.Endpoint, nil)
	if err != nil {
		return err
	}
	o, err := loginOptions(ctx, c.store, c.key, r, spec, holder)
	if err != nil {
		return err
	}
	o.Note, o.Paste, o.Show = prompt.Note, prompt.Paste, prompt.Show
	grant, err := oauth.Login(ctx, registry.WithoutSharedCredential(spec), web, o)
	if err != nil {
		return err
	}
	return registry.Grant(c.store, c.key, r, holder, spec.Endpoint.URL).Write(ctx, grant)
}

// loginOptions returns what a holder's login takes from the entry and from earlier grants.
func loginOptions(ctx context.Context, s *store.Store, key *seal.Key, r *events.Record, spec *events.Spec, holder string) (o oauth.LoginOptions, err error) {
	o.Settings = spec.Login
	o.Previous, _, err = registry.Grant(s, key, r, holder, spec.Endpoint.URL).Read(ctx)
	if err == nil && holder != "" {
		o.Shared, _, err = registry.Grant(s, key, r, "", spec.Endpoint.URL).Read(ctx)
	}
	return o, err
}

// open authorizes an act on a server's credentials, and returns the server's record
// and its spec. With perCaller, the server must be shared per caller.
func (c Credentials) open(ctx context.Context, server string, perCaller bool) (*events.Record, *events.Spec, error) {
	if err := authorize(c.caller, access.ManageCredentials, access.Server(server)); err != nil {
		return nil, nil, err
	}
	if err := events.CheckName(server); err != nil {
		return nil, nil, err
	}
	stored, err := c.store.Records.Read(ctx, events.KeyOf(c.caller.Tenant, server))
	r := stored.Record
	switch {
	case err != nil:
		return nil, nil, err
	case r == nil || r.Removed:
		return nil, nil, fmt.Errorf("%w: tenant %q has no server %q; `toolberth status` lists its servers", events.UnknownServer, c.caller.Tenant, server)
	case r.State == events.Invalid:
		return nil, nil, fmt.Errorf("server %q is invalid: %s", server, r.Error)
	case perCaller && r.Sharing != events.PerCaller:
		return nil, nil, fmt.Errorf("callers cannot have credentials of their own for %q: set `sharing: caller` in its entry", server)
	}
	spec, err := registry.Spec(c.key, r)
	if err != nil {
		return nil, nil, err
	}
	return r, spec, nil
}
