package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/registry"
)

// Me is who a token is.
type Me struct {
	Caller     string      `json:"caller"`
	Tenant     string      `json:"tenant"`
	Role       access.Role `json:"role"`
	Servers    []string    `json:"servers,omitzero"`
	Tools      []string    `json:"tools,omitzero"`
	Toolset    string      `json:"toolset,omitempty"`
	StoreError string      `json:"storeError,omitempty" jsonschema:"Why nothing can change for now"`
}

// NewToken describes a token to make.
type NewToken struct {
	Caller  string      `json:"caller"`
	Role    access.Role `json:"role,omitempty" jsonschema:"read, call, admin or owner; by default call"`
	Tenant  string      `json:"tenant,omitempty" jsonschema:"It can only be the maker's"`
	Servers []string    `json:"servers,omitzero" jsonschema:"Globs of the servers that it sees"`
	Tools   []string    `json:"tools,omitzero" jsonschema:"Globs of the tools that it sees"`
	Toolset string      `json:"toolset,omitempty" jsonschema:"The tool set outside which it has nothing"`
	Rate    access.Rate `json:"rate,omitzero" jsonschema:"Such as 10/s; by default the maker's"`
	Expires time.Time   `json:"expires,omitzero" jsonschema:"An RFC 3339 time; by default the maker's"`
}

// Token is a token as it is shown.
type Token struct {
	access.Token
	State  string `json:"state"`
	Bearer string `json:"token,omitempty" jsonschema:"The secret, which is shown only when it is made"`
}

// ShowTokens returns tokens with their states.
func ShowTokens(tokens []access.Token) []Token {
	shown := make([]Token, len(tokens))
	for i, t := range tokens {
		shown[i] = Token{Token: t, State: t.State(time.Now())}
	}
	return shown
}

// Credential is a caller's own secret for a server.
type Credential struct {
	Headers map[string]string `json:"headers,omitempty" jsonschema:"For an HTTP server"`
	Env     map[string]string `json:"env,omitempty" jsonschema:"For a stdio server. It needs the role owner and --allow-api-stdio"`
}

func getMe(ctx context.Context, x *exchange) error {
	c := x.caller
	me := Me{Caller: c.Name, Tenant: c.Tenant, Role: c.Role, Servers: c.Servers, Tools: c.Tools, Toolset: c.Toolset}
	if failure := x.Store.AskFailure(ctx, c.Tenant); failure != nil {
		me.StoreError = failure.Error()
	}
	return x.reply(http.StatusOK, me)
}

func (x *exchange) tokens() admin.Tokens { return admin.NewTokens(x.caller, x.Store, x.Key, x.Logger) }

func listTokens(ctx context.Context, x *exchange) error {
	all, err := x.tokens().List(ctx, x.query.flag("allTenants"))
	if all != nil { // those that cannot be read may be any tenant's, and work for nobody
		err = nil
	}
	return replyList(ctx, x, ShowTokens(all), err)
}

func createToken(ctx context.Context, x *exchange) error {
	body, err := decode[NewToken](ctx, x, maxTokenBytes)
	if err != nil {
		return err
	}
	t := access.Token{
		Caller: body.Caller, Tenant: x.caller.Tenant, Role: cmp.Or(body.Role, access.Call),
		Servers: body.Servers, Tools: body.Tools, Toolset: body.Toolset, Rate: body.Rate, Expires: body.Expires.UTC(),
	}
	if body.Tenant != "" && body.Tenant != t.Tenant {
		return events.Errorf(events.Denied, "this token may make tokens only for its own tenant, %q", t.Tenant)
	} else if t.State(time.Now()) != access.Active {
		return badRequest(`"expires" is not in the future`)
	} else if err := t.Check(); err != nil {
		return err
	}
	t, bearer, err := x.tokens().Create(ctx, t)
	if err != nil {
		return err
	}
	return x.reply(http.StatusCreated, Token{t, access.Active, bearer})
}

// pastOwnToken returns the context of an act that may end the caller's own token, and
// must then go on.
func pastOwnToken(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), writes.timeout())
}

func removeCaller(ctx context.Context, x *exchange) error {
	ctx, cancel := pastOwnToken(ctx)
	defer cancel()
	removed, err := admin.RemoveCaller(ctx, x.caller, x.Store, x.Key, x.Logger, x.r.PathValue("caller"))
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, removed)
}

func revokeTokens(ctx context.Context, x *exchange) error {
	ctx, cancel := pastOwnToken(ctx)
	defer cancel()
	revoked, err := x.tokens().Revoke(ctx, x.r.PathValue("id"))
	return replyList(ctx, x, ShowTokens(revoked), err)
}

func (x *exchange) credentials() admin.Credentials {
	return admin.NewCredentials(x.caller, x.Store, x.Key, x.Logger)
}

func listCredentials(ctx context.Context, x *exchange) error {
	all, err := x.credentials().List(ctx)
	return replyList(ctx, x, all, err)
}

var credentialKey = lazyregexp.New(`^[\w.-]+$`)

func setCredential(ctx context.Context, x *exchange) error {
	body, err := decode[Credential](ctx, x, events.MaxSpecBytes)
	if err != nil {
		return err
	} else if err := events.CheckName(x.r.PathValue("caller")); err != nil {
		return badRequest("caller: %v", err)
	} else if (len(body.Headers) == 0) == (len(body.Env) == 0) {
		return badRequest(`give either "headers" or "env"`)
	} else if hostHeader(body.Headers) != "" {
		return badRequest("a credential cannot set Host, which would send the entry's own headers to another site")
	}
	values, forbidden := body.Headers, "\x00\r\n"
	if len(body.Env) > 0 {
		// One such as NODE_OPTIONS is as good as a command.
		if refusal := access.Authorize(x.caller, access.Register, access.Target{}); refusal != nil {
			return events.Errorf(events.Denied, "only a token that may register servers may give a child variables")
		} else if !x.AllowStdio {
			return errNoStdio("this has variables for a command")
		}
		values, forbidden = body.Env, "\x00"
	}
	for key, value := range values {
		if !credentialKey.MatchString(key) || value == "" || strings.ContainsAny(value, forbidden) {
			return badRequest("each name must be of letters, digits, _ . and -, and have a value with none of the characters %q", forbidden)
		}
	}
	if err := x.credentials().Set(ctx, x.server(), x.r.PathValue("caller"), registry.Credential{Headers: body.Headers, Env: body.Env}); err != nil {
		return err
	}
	return x.replyNothing(http.StatusNoContent)
}

func removeCredential(ctx context.Context, x *exchange) error {
	if err := x.credentials().Remove(ctx, x.server(), x.r.PathValue("caller")); err != nil {
		return err
	}
	return x.replyNothing(http.StatusNoContent)
}
