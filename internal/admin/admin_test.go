package admin_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fleet has a client of the tenant acme.
type fleet struct {
	store  *store.Store
	key    *seal.Key
	client *client.Client
}

func startFleet(t *testing.T) fleet {
	f := fleettest.Start(t)
	conn := f.NATS.Connect()
	c := must(client.New(t.Context(), conn, client.Options{Tenant: "acme", Key: f.Key, Actor: "the process"}))
	t.Cleanup(c.Close)
	return fleet{must(store.New(conn, "")), must(seal.Parse(f.Key)), c}
}

func (f fleet) auditedActs(t *testing.T, caller *access.Caller, q admin.AuditQuery) (acts []string, err error) {
	err = admin.ReadAudit(t.Context(), caller, f.store, q, func(r audit.Record) bool {
		acts = append(acts, r.Caller+" "+r.Act)
		return true
	})
	return acts, err
}

func TestActsAreAuditedOnceInTheCallersName(t *testing.T) {
	t.Parallel()
	f, ctx, alice := startFleet(t), t.Context(), access.Operator("alice", "acme")
	servers, tokens := admin.NewServers(alice, f.client), admin.NewTokens(alice, f.store, f.key, quiet)
	credentials := admin.NewCredentials(alice, f.store, f.key, quiet)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})

	must(servers.Add(ctx, events.Spec{Name: "up", Endpoint: up.Endpoint(events.HTTP), Sharing: events.PerCaller}, "test"))
	if _, _, err := tokens.Create(ctx, access.Token{Caller: "bob", Role: access.Call}); err != nil {
		t.Fatal(err)
	}
	must(tokens.Revoke(ctx, "bob"))
	must(tokens.Revoke(ctx, "bob")) // changes nothing, and so leaves no record
	if err := errors.Join(
		credentials.Set(ctx, "up", "bob", registry.Credential{Headers: map[string]string{"Key": "x"}}),
		credentials.Remove(ctx, "up", "bob"),
		servers.Remove(ctx, "up"),
	); err != nil {
		t.Fatal(err)
	}
	want := []string{"alice apply", "alice token-create", "alice token-revoke", "alice credential-set", "alice credential-remove", "alice remove"}
	if got := must(f.auditedActs(t, alice, admin.AuditQuery{})); !slices.Equal(got, want) {
		t.Errorf("the audit stream has %q, want %q", got, want)
	}
}

func TestATokenCannotActBeyondItsRoleOrGlobs(t *testing.T) {
	t.Parallel()
	f, ctx := startFleet(t), t.Context()
	second := func(_ any, err error) error { return err }
	for name, caller := range map[string]*access.Caller{
		"a caller":                 {Tenant: "acme", Role: access.Call},
		"an admin of some servers": {Tenant: "acme", Role: access.Admin, Servers: []string{"up"}},
		"an owner of some servers": {Tenant: "acme", Role: access.Owner, Servers: []string{"up"}},
		"an admin of some tools":   {Tenant: "acme", Role: access.Admin, Tools: []string{"echo"}},
	} {
		servers, tokens := admin.NewServers(caller, f.client), admin.NewTokens(caller, f.store, f.key, quiet)
		credentials := admin.NewCredentials(caller, f.store, f.key, quiet)
		_, _, created := tokens.Create(ctx, access.Token{Caller: "wider", Role: access.Admin})
		refusals := map[string]error{
			"apply": second(servers.Apply(ctx, nil, client.ApplyOptions{Prune: true})), "remove": servers.Remove(ctx, "up"),
			"add":    second(servers.Add(ctx, events.Spec{Name: "up"}, "test")),
			"create": created, "list": second(tokens.List(ctx, false)), "revoke": second(tokens.Revoke(ctx, "bob")),
			"audit": second(f.auditedActs(t, caller, admin.AuditQuery{})),
		}
		if caller.Role == access.Call {
			refusals["refresh"] = second(servers.RunJob(ctx, events.Refresh, "up"))
			refusals["reconnect"] = servers.QueueJob(ctx, events.Reconnect, "up")
			refusals["set"] = credentials.Set(ctx, "up", "bob", registry.Credential{})
			refusals["drop"] = credentials.Remove(ctx, "up", "bob")
			refusals["login"] = second(credentials.Login(ctx, "up", "", admin.Prompt{}))
		}
		for act, err := range refusals {
			if !errors.Is(err, events.Denied) {
				t.Errorf("%s by %s: %v", act, name, err)
			}
		}
	}
}

func TestOnlyAnOperatorLearnsOfOtherTenants(t *testing.T) {
	t.Parallel()
	f, ctx := startFleet(t), t.Context()
	rivals := admin.NewTokens(&access.Caller{Tenant: "rival", Role: access.Owner}, f.store, f.key, quiet)
	foreign, _, err := rivals.Create(ctx, access.Token{Caller: "eve", Tenant: "acme", Role: access.Admin})
	if err != nil || foreign.Tenant != "rival" {
		t.Fatalf("made a token of tenant %q (%v)", foreign.Tenant, err)
	}

	caller := &access.Caller{Tenant: "acme", Role: access.Owner}
	tokens := admin.NewTokens(caller, f.store, f.key, quiet)
	if _, err := tokens.List(ctx, true); !errors.Is(err, events.Denied) {
		t.Errorf("listing every tenant's tokens: %v", err)
	}
	if _, err := f.auditedActs(t, caller, admin.AuditQuery{AllTenants: true}); !errors.Is(err, events.Denied) {
		t.Errorf("reading every tenant's records: %v", err)
	}
	if _, err := tokens.Revoke(ctx, foreign.ID); err == nil || strings.Contains(err.Error(), "rival") {
		t.Errorf("revoking another tenant's token: %v", err)
	}
	if all := must(admin.NewTokens(access.Operator("alice", "acme"), f.store, f.key, quiet).List(ctx, true)); len(all) != 1 || !all[0].Revoked.IsZero() {
		t.Errorf("an operator sees %+v", all)
	}
}

func TestAPersonWhoAlsoHadATokenLosesBothByHerName(t *testing.T) {
	t.Parallel()
	f, ctx, operator := startFleet(t), t.Context(), access.Operator("op", "acme")
	tokens, directory := admin.NewTokens(operator, f.store, f.key, quiet), must(access.Open(ctx, f.store, f.key, nil))
	defer directory.Close()
	for _, name := range []string{"alice@x", "bob@x", "carol@x"} {
		_, _, err := tokens.Create(ctx, access.Token{Caller: name, Role: access.Call})
		_, _, other := directory.Grants().Store(ctx, access.Token{
			Caller: access.PersonName("i", name), Person: name, Tenant: "acme", Role: access.Call, Grant: &access.Grant{}, Expires: time.Now().Add(time.Hour),
		}, nil)
		must(0, errors.Join(err, other))
	}
	must(tokens.Revoke(ctx, "alice@x"))
	if removed := must(admin.RemoveCaller(ctx, operator, f.store, f.key, quiet, "bob@x")); removed.Tokens != 2 {
		t.Errorf("removed %+v", removed)
	}
	for _, token := range must(tokens.List(ctx, false)) {
		if token.Revoked.IsZero() != (token.Shown() == "carol@x") {
			t.Errorf("%s, of %s, is %s", token.Label(), token.Caller, token.State(time.Now()))
		}
	}
}
