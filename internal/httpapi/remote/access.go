package remote

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/httpapi"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/registry"
)

// Tokens is [admin.Tokens].
type Tokens struct{ c *Client }

// Tokens returns the tenant's tokens.
func (c *Client) Tokens() Tokens { return Tokens{c} }

// Create is [admin.Tokens.Create].
func (t Tokens) Create(ctx context.Context, token access.Token) (_ access.Token, bearer string, err error) {
	made, err := fetch[httpapi.Token](ctx, t.c, post("/tokens", httpapi.NewToken{
		Caller: token.Caller, Role: token.Role, Servers: token.Servers, Tools: token.Tools, Toolset: token.Toolset, Rate: token.Rate, Expires: token.Expires,
	}))
	return made.Token, made.Bearer, err
}

// List is [admin.Tokens.List].
func (t Tokens) List(ctx context.Context, allTenants bool) ([]access.Token, error) {
	return fetch[[]access.Token](ctx, t.c, get("/tokens", flag("allTenants", allTenants)))
}

// Revoke is [admin.Tokens.Revoke]. Of a bearer token only the ID goes into the URL.
func (t Tokens) Revoke(ctx context.Context, idOrCaller string) ([]access.Token, error) {
	return fetch[[]access.Token](ctx, t.c, request{method: http.MethodDelete, path: "/tokens" + segment(access.IDOf(idOrCaller))})
}

// Credentials is [admin.Credentials].
type Credentials struct{ c *Client }

// Credentials returns the tenant's credentials.
func (c *Client) Credentials() Credentials { return Credentials{c} }

// List is [admin.Credentials.List].
func (s Credentials) List(ctx context.Context) ([]admin.Connection, error) {
	return fetch[[]admin.Connection](ctx, s.c, get("/credentials", nil))
}

// Set is [admin.Credentials.Set].
func (s Credentials) Set(ctx context.Context, server, holder string, credential registry.Credential) error {
	body := httpapi.Credential{Headers: credential.Headers, Env: credential.Env}
	return s.c.do(ctx, request{method: http.MethodPut, path: "/credentials" + segment(server) + segment(holder), body: body}, nil)
}

// Remove is [admin.Credentials.Remove].
func (s Credentials) Remove(ctx context.Context, server, holder string) error {
	return s.c.do(ctx, request{method: http.MethodDelete, path: "/credentials" + segment(server) + segment(holder)}, nil)
}

// RemoveCaller is [admin.RemoveCaller].
func (c *Client) RemoveCaller(ctx context.Context, name string) (admin.Removal, error) {
	return fetch[admin.Removal](ctx, c, request{method: http.MethodDelete, path: "/callers" + segment(name)})
}

// ReadAudit is [admin.ReadAudit].
func (c *Client) ReadAudit(ctx context.Context, q admin.AuditQuery, handle func(audit.Record) bool) error {
	query := flag("allTenants", q.AllTenants)
	query.Set("follow", strconv.FormatBool(q.Follow))
	if !q.Since.IsZero() {
		query.Set("since", q.Since.Format(time.RFC3339Nano))
	}
	resp, err := c.open(ctx, get("/audit", query))
	if err != nil {
		return err
	} else if q.Follow {
		return readEvents(resp, new(mcpwire.Position), func(_ string, data []byte) (bool, error) {
			var r audit.Record
			err := json.Unmarshal(data, &r)
			return err == nil && handle(r), err
		})
	}
	defer resp.Body.Close()
	records := json.NewDecoder(resp.Body)
	_, err = records.Token()
	for err == nil && records.More() {
		var r audit.Record
		if err = records.Decode(&r); err == nil && !handle(r) {
			return nil
		}
	}
	if err == nil { // the closing bracket shows that none is missing
		_, err = records.Token()
	}
	return err
}
