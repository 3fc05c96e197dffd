package signin

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
)

// The longest lives of grants.
const (
	grantLifetime     = 30 * 24 * time.Hour
	dashboardLifetime = 12 * time.Hour
)

// identity is who a person has shown themselves to be: their rights, and how long those hold.
type identity struct {
	access.Token
	terms terms
}

const termsFormat = 1

// terms are stored with a grant, to judge its code and its refresh tokens by.
type terms struct {
	Format int `json:"v"`
	// Client, Redirect and Challenge are as in the request.
	Client    string `json:"client,omitempty"`
	Redirect  string `json:"redirect,omitempty"`
	Challenge string `json:"challenge,omitempty"`
	// Said is nil if the person signed in with a token.
	Said *statement `json:"said,omitempty"`
}

func (t terms) encode() json.RawMessage {
	t.Format = termsFormat
	plain, _ := json.Marshal(t) // plain data always encodes
	return plain
}

func decodeTerms(plain json.RawMessage) (t terms, ok bool) {
	err := json.Unmarshal(plain, &t)
	return t, err == nil && t.Format == termsFormat
}

// grants makes and ends grants, and audits both.
type grants struct {
	access.Grants
	store  *store.Store
	tenant string
	log    *slog.Logger
}

// ofToken returns the identity that a pasted token shows.
func (g grants) ofToken(ctx context.Context, pasted string) (identity, error) {
	t, err := g.Derive(ctx, strings.TrimSpace(pasted))
	if err != nil {
		return identity{}, fmt.Errorf("that token is refused: %w", access.ErrNoGrant)
	}
	return identity{Token: t}, nil
}

// make stores a grant that lasts no longer than lifetime, and returns its code.
func (g grants) make(ctx context.Context, who identity, to access.Grant, lifetime time.Duration) (string, error) {
	t, end := who.Token, time.Now().Add(lifetime)
	if !t.Expires.IsZero() && t.Expires.Before(end) {
		end = t.Expires
	}
	to.Parent = t.Parent()
	t.Grant, t.Expires = &to, end.UTC()
	t, code, err := g.Store(ctx, t, who.terms.encode())
	if err != nil {
		return "", err
	}
	g.record(ctx, t, audit.SignIn, t.Label()+", in "+to.Client, audit.OK)
	ended, err := g.Trim(ctx, t)
	for _, old := range ended {
		g.record(ctx, old, audit.TokenRevoke, old.Label()+": there are too many", audit.OK)
	}
	if err != nil {
		g.log.Warn("a caller has too many sign-ins, and they cannot be ended", "caller", t.Shown(), "error", err)
	}
	return code, nil
}

// end revokes a grant, even if the one who showed the need has gone by then.
func (g grants) end(ctx context.Context, t access.Token, why string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	err := g.End(ctx, t)
	g.record(ctx, t, audit.TokenRevoke, t.Label()+": "+why, audit.Outcome(err))
	return err
}

// refused notes a person who matches no rule, with what a rule for them could go by.
func (g grants) refused(ctx context.Context, who access.Token, c claims) {
	g.log.Info("no rule of --sign-in matches a person", "person", who.Person, "groups", who.Groups, "claims", slices.Sorted(maps.Keys(c)))
	who.Tenant = g.tenant
	g.record(ctx, who, audit.SignIn, "", string(events.Denied))
}

func (g grants) record(ctx context.Context, t access.Token, act, name, outcome string) {
	r := audit.Record{Tenant: t.Tenant, Caller: t.Caller, Person: t.Person, Act: act, Name: name, Outcome: outcome}
	if err := audit.Log(ctx, g.store, r); err != nil {
		g.log.Warn("this act is missing from the audit stream", "act", act, "error", err)
	}
}

// outage logs why the store failed, and returns what a client is told.
func (g grants) outage(err error) *failure {
	g.log.Warn("a step of signing in failed", "error", err)
	return &failure{unavailable, "the store of the gateway does not answer; try again later"}
}

func (g grants) sweep(ctx context.Context) {
	for {
		once, cancel := context.WithTimeout(ctx, time.Minute)
		if err := g.Sweep(once, time.Now()); err != nil && ctx.Err() == nil {
			g.log.Warn("expired sign-ins cannot be deleted for now", "error", err)
		}
		cancel()
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepInterval):
		}
	}
}
