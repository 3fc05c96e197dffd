package registry

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
)

// The gateway's pages on which people connect their accounts.
const (
	ConnectionsPath = "/connections"
	ConnectPath     = ConnectionsPath + "/connect"
)

// IsPersonal reports whether a record's spec has [events.Personal], as [StartsOnUse] does.
func IsPersonal(r *events.Record) bool { return r.Placement[needPrefix+"credentials"] != "" }

// WithoutSharedCredential returns the endpoint over which a caller's own credential is laid.
func WithoutSharedCredential(spec *events.Spec) events.Endpoint {
	e := spec.Endpoint
	if spec.Personal == nil {
		return e
	}
	e.Headers, e.Env = maps.Clone(e.Headers), maps.Clone(e.Env)
	carries := func(name, _ string) bool {
		return strings.EqualFold(name, "Authorization") ||
			slices.ContainsFunc(spec.Personal.Keys, func(key string) bool { return strings.EqualFold(key, name) })
	}
	maps.DeleteFunc(e.Headers, carries)
	maps.DeleteFunc(e.Env, carries)
	return e
}

// URLOrigin returns the scheme and host of a server's URL, as [Credential.Origin] has them.
func URLOrigin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return strings.ToLower(u.Scheme + "://" + u.Host)
}

// Addressee says whom a link is for. It is no secret and grants nothing: the page
// compares it with that of whoever is signed in.
func Addressee(tenant, caller string) string {
	sum := sha256.Sum256([]byte(events.KeyOf(tenant, caller)))
	return hex.EncodeToString(sum[:12])
}

// ConnectLink returns the path and query of the page on which a caller connects an account.
func ConnectLink(tenant, server, caller string) string {
	return ConnectPath + "?" + url.Values{"server": {server}, "for": {Addressee(tenant, caller)}}.Encode()
}

// ErrNotConnected refuses a caller who has no working credential for a personal server,
// given by its own record or an instance's.
func ErrNotConnected(r *events.Record, caller, reason string) *events.Error {
	failure := events.Errorf(events.Denied, "server %q needs your own account (see %s on the gateway): %s", r.Name, ConnectionsPath, reason)
	failure.Connect = ConnectLink(r.Tenant, r.Name, caller)
	return failure
}

func checkPersonal(spec events.Spec) error {
	switch e := spec.Endpoint; {
	case spec.Personal == nil:
	case spec.Sharing != "" && spec.Sharing != events.PerCaller:
		return errors.New(`personal credentials need sharing "caller"`)
	case e.OAuth != nil && e.OAuth.ClientCredentials:
		return errors.New("personal credentials cannot go with client credentials, which all callers would share")
	case spec.Local != nil || len(e.InheritEnv) > 0:
		return errors.New("personal credentials cannot go with inheritEnv or inheritCwd, which could bring in another's")
	}
	return nil
}
