package admin

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	maxKeyBytes   = 8 << 10
	authorization = "Authorization"
)

// Accounts are one caller's own accounts at the servers with personal credentials. No method
// takes a holder: it is always the caller.
type Accounts struct {
	caller *access.Caller
	store  *store.Store
	key    *seal.Key
	audit  auditor
	web    WebClient
}

// WebClient returns the client with which a login reaches a server and its provider.
type WebClient func(events.Endpoint) (*http.Client, error)

// NewAccounts returns the caller's accounts.
func NewAccounts(caller *access.Caller, s *store.Store, key *seal.Key, web WebClient, log *slog.Logger) Accounts {
	return Accounts{caller, s, key, auditor{caller, s, log}, web}
}

// Account is where a caller stands with one server.
type Account struct {
	Server string
	// Target is the server's origin or command.
	Target string
	// Kind is "" while nothing is connected.
	Kind ConnectionKind
	// CanLogIn is set for an HTTP server. Keys are the headers or variables that can be pasted,
	// and Named says that the entry has them, so that a key is the likelier way.
	CanLogIn bool
	Keys     []string
	Named    bool
}

// List returns the accounts at all the personal servers that the caller sees.
func (a Accounts) List(ctx context.Context) ([]Account, error) {
	records, err := readRecords(ctx, a.store, serversOf(a.caller.Tenant))
	if err != nil {
		return nil, err
	}
	var all []Account
	for _, r := range records {
		if !registry.IsPersonal(r) || !a.caller.May(access.See, access.Server(r.Name)) {
			continue
		}
		account, err := a.describe(ctx, r)
		if err != nil {
			return nil, err
		}
		all = append(all, account)
	}
	return all, nil
}

// Get returns the account at one server, which the caller may connect.
func (a Accounts) Get(ctx context.Context, server string) (Account, error) {
	r, _, err := a.open(ctx, server)
	if err != nil {
		return Account{}, err
	}
	return a.describe(ctx, r)
}

func (a Accounts) describe(ctx context.Context, r *events.Record) (Account, error) {
	account := Account{Server: r.Name, Target: r.Target}
	if spec, err := registry.Spec(a.key, r); err == nil && spec.Personal != nil && r.Runs() {
		account.CanLogIn, account.Keys, account.Named = spec.Endpoint.URL != "", pastable(spec), len(spec.Personal.Keys) > 0
	}
	if r.Callers[a.caller.Name] == "" {
		return account, nil
	}
	connection, err := readConnection(ctx, a.store, a.key, r, a.caller.Name)
	account.Kind = connection.Kind
	return account, err
}

// pastable returns the headers or variables that a caller may fill.
func pastable(spec *events.Spec) []string {
	switch keys := spec.Personal.Keys; {
	case spec.Endpoint.URL == "":
		return slices.DeleteFunc(slices.Clone(keys), environ.Steers)
	case len(keys) > 0:
		return keys
	}
	return []string{authorization}
}

// SaveKeys connects an account by a value for each of its [Account.Keys], in place of what
// the caller had. Any other name is never asked for.
func (a Accounts) SaveKeys(ctx context.Context, server string, valueOf func(name string) string) error {
	r, spec, err := a.openRunning(ctx, server)
	if err != nil {
		return err
	}
	values := map[string]string{}
	for _, name := range pastable(spec) {
		switch value := strings.Trim(valueOf(name), " \t\r\n\ufeff"); {
		case value == "":
			return events.Errorf(events.BadRequest, "the key for %s is empty", name)
		case len(value) > maxKeyBytes:
			return events.Errorf(events.BadRequest, "the key for %s is over %d bytes long", name, maxKeyBytes)
		case strings.ContainsFunc(value, func(c rune) bool { return !unicode.IsPrint(c) || c == unicode.ReplacementChar }):
			return events.Errorf(events.BadRequest, "the key for %s has a line break or another hidden character", name)
		case spec.Endpoint.URL != "" && strings.EqualFold(name, authorization) && !strings.Contains(value, " "):
			values[name] = schemeOf(spec.Endpoint) + " " + value
		default:
			values[name] = value
		}
	}
	credential := registry.Credential{Env: values}
	if len(values) == 0 {
		return events.Errorf(events.BadRequest, "server %q takes no key: its entry needs personalKeys", server)
	} else if spec.Endpoint.URL != "" {
		credential = registry.Credential{Headers: values, Origin: registry.URLOrigin(spec.Endpoint.URL)}
	}
	return a.replace(ctx, r, spec, audit.CredentialSet, credential, nil)
}

// schemeOf returns the scheme of the entry's Authorization header, which a bare key gets too.
func schemeOf(e events.Endpoint) string {
	for name, value := range e.Headers {
		if scheme, _, ok := strings.Cut(value, " "); ok && strings.EqualFold(name, authorization) {
			return scheme
		}
	}
	return "Bearer"
}

// replace stores a key or a login as all that the caller has for a server.
func (a Accounts) replace(ctx context.Context, r *events.Record, spec *events.Spec, act string, credential registry.Credential, grant []byte) error {
	credential.Format, credential.Person = registry.CredentialFormat, a.caller.Person
	var plain []byte
	if grant == nil || credential.Person != "" {
		plain, _ = json.Marshal(credential) // plain data always encodes
	}
	began, holder := time.Now(), a.caller.Name
	err := errors.Join(
		registry.Grant(a.store, a.key, r, holder, spec.Endpoint.URL).Write(ctx, grant),
		registry.CallerCredential(a.store, a.key, r, holder).Write(ctx, plain),
	)
	if err == nil {
		err = registry.MarkCaller(ctx, a.store, r, holder, true)
	}
	a.audit.record(ctx, audit.Record{Act: act, Server: r.Name, Name: holder}, began, err)
	return err
}

// End drops what the caller has for a server, and so ends its instance.
func (a Accounts) End(ctx context.Context, server string) error {
	r, spec, err := a.open(ctx, server)
	if err != nil || r.Callers[a.caller.Name] == "" {
		return err
	}
	return dropCredential(ctx, a.audit, a.key, r, spec, a.caller.Name)
}

// open returns a personal server that the caller may use.
func (a Accounts) open(ctx context.Context, server string) (*events.Record, *events.Spec, error) {
	if events.CheckName(server) != nil || !a.caller.May(access.See, access.Server(server)) {
		return nil, nil, rpc.ErrNoServer(a.caller.Tenant, server)
	}
	stored, err := a.store.Records.Read(ctx, events.KeyOf(a.caller.Tenant, server))
	r := stored.Record
	switch {
	case err != nil:
		return nil, nil, err
	case r == nil || r.Removed:
		return nil, nil, rpc.ErrNoServer(a.caller.Tenant, server)
	}
	if err := authorize(a.caller, access.Use, access.Server(server)); err != nil {
		return nil, nil, err
	}
	spec, err := registry.Spec(a.key, r)
	if err == nil && spec.Personal == nil {
		err = events.Errorf(events.BadRequest, "server %q does not take personal accounts", server)
	}
	return r, spec, err
}

func (a Accounts) openRunning(ctx context.Context, server string) (*events.Record, *events.Spec, error) {
	r, spec, err := a.open(ctx, server)
	if err == nil && !r.Runs() {
		err = events.Errorf(events.Unavailable, "server %q is %s", server, r.State)
	}
	return r, spec, err
}
