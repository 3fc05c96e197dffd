package registry

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/shell"
	"github.com/toolberth/toolberth/internal/store"
)

// Credential is a caller's own headers or environment for a server, laid over
// the registered ones in that caller's instance.
type Credential struct {
	Format  int               `json:"v"`
	Headers map[string]string `json:"headers,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	// Person is what the caller was shown as when she connected the account herself.
	Person string `json:"person,omitempty"`
	// Origin is the scheme and host for which she pasted the headers. They go to no other.
	Origin string `json:"origin,omitempty"`
	// loggedIn says that the caller's own OAuth token takes the place of any registered one.
	loggedIn bool
}

// LoggedIn reports whether the caller has an OAuth login of its own.
func (c Credential) LoggedIn() bool { return c.loggedIn }

// Apply returns e with the credential laid over it.
func (c Credential) Apply(e events.Endpoint) events.Endpoint {
	if c.loggedIn {
		e.Headers = maps.Clone(e.Headers)
		maps.DeleteFunc(e.Headers, func(name, _ string) bool { return strings.EqualFold(name, "Authorization") })
	}
	e.Headers, e.Env = overlay(e.Headers, c.Headers, true), overlay(e.Env, c.Env, false)
	for _, values := range []map[string]string{c.Headers, c.Env} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			e.Secrets = append(slices.Clip(e.Secrets), values[name])
		}
	}
	return e
}

func overlay(base, top map[string]string, foldCase bool) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, base)
	for name := range top {
		maps.DeleteFunc(merged, func(other, _ string) bool { return foldCase && strings.EqualFold(name, other) })
	}
	maps.Copy(merged, top)
	return merged
}

// ReadCredential returns a caller's credential, which is empty if it has none. A caller
// whose own credential or login cannot be used must not run on the registered one, and
// is refused with an *events.Error.
func ReadCredential(ctx context.Context, b *store.Store, key *seal.Key, r *events.Record, caller string) (Credential, error) {
	refuse := func(reason string) (Credential, error) {
		if IsPersonal(r) {
			return Credential{}, ErrNotConnected(r, caller, "one was connected, but "+reason)
		}
		return Credential{}, events.Errorf(events.Denied,
			"caller %q has its own credential for server %q, but %s; an operator can replace it with `toolberth credential set%[4]s` "+
				"or `toolberth login%[4]s`, or drop it with `toolberth credential remove%[4]s`",
			caller, r.Name, reason, shell.Caller(caller)+" "+shell.Server(r.Tenant, r.Name))
	}
	var c Credential
	secret := CallerCredential(b, key, r, caller)
	plain, _, err := secret.open(ctx)
	switch {
	case errors.Is(err, errUnopened):
		return refuse("it cannot be unsealed, since it is damaged or was sealed under another key")
	case err != nil:
		return c, err
	case gjson.GetBytes(plain, "v").Int() > CredentialFormat || len(rawjson.Unknown[Credential](plain)) > 0:
		return refuse("it was written by a newer toolberth than this worker")
	case plain != nil && json.Unmarshal(plain, &c) != nil:
		return refuse("it is damaged")
	case c.Origin != "" && c.Origin != URLOrigin(loginURL(key, r)):
		return refuse("it was given for an address that the server no longer has")
	case r.Callers[caller] == "":
		return c, nil
	}
	if secret.other != nil {
		grant, _, err := secret.other.open(ctx)
		if errors.Is(err, errUnopened) {
			return refuse("its login cannot be unsealed, since it is damaged or was made for a URL that the server no longer has")
		} else if err != nil {
			return c, err
		}
		// Workers store grants too, but those have no ID or come from client credentials.
		c.loggedIn = gjson.GetBytes(grant, "id").Str != "" && !gjson.GetBytes(grant, "clientCredentials").Bool()
	}
	if (plain == nil || c.Person != "" && len(c.Headers)+len(c.Env) == 0) && !c.loggedIn {
		return refuse("it is missing from the store")
	}
	return c, nil
}

// MarkCaller notes in a server's record that a caller's own credential or grant
// was stored, or with own false dropped. That ends the caller's instances, and
// the next call starts one with what is stored now.
func MarkCaller(ctx context.Context, b *store.Store, server *events.Record, caller string, own bool) error {
	mark := rand.Text()[:8]
	_, err := b.Records.Update(ctx, server.Key(), nil, func(r *events.Record) (*events.Record, error) {
		if r == nil || r.Removed || r.UID != server.UID {
			return nil, fmt.Errorf("server %q was removed", server.Name)
		}
		delete(r.Callers, caller)
		if own {
			r.Callers = With(r.Callers, caller, mark)
		}
		return r, nil
	})
	return err
}
