package connections

import (
	"errors"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestARefreshedGrantIsKeptThroughAResealButNotOverALogin(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	key, _ := seal.Parse(seal.Generate())
	s, err := store.New(natstest.Start(t).Connect(), "")
	if err == nil {
		_, err = s.Provision(ctx, key.ID(), 1, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	grant := registry.Grant(s, key, &events.Record{Tenant: "t", Name: "s", UID: "u"}, "", "https://example.com")
	grants := &grantStore{locks: &oauthRefreshLocks{state: s.State, worker: "w"}, grant: grant}
	for meanwhile, want := range map[string]string{"stored": "refreshed", "login": "login"} {
		if err := grant.Write(ctx, []byte("stored")); err != nil {
			t.Fatal(err)
		}
		err := grants.Update(ctx, func([]byte) ([]byte, error) { return []byte("refreshed"), grant.Write(ctx, []byte(meanwhile)) })
		if got, _, _ := grant.Read(ctx); string(got) != want || errors.Is(err, store.ErrConflict) != (want == "login") {
			t.Errorf("with %q written meanwhile, the grant is %q, and the error %v", meanwhile, got, err)
		}
	}
}
