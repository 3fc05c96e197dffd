package access

import (
	"errors"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fleet is a provisioned store.
type fleet struct {
	testing.TB
	nats  *natstest.Server
	store *store.Store
	key   *seal.Key
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newKey() *seal.Key { return must(seal.Parse(seal.Generate())) }

func newFleet(tb testing.TB) *fleet {
	f := &fleet{TB: tb, nats: natstest.Start(tb), key: newKey()}
	f.store = must(store.New(f.nats.Connect(), ""))
	f.provision()
	return f
}

func (f *fleet) provision() { must(f.store.Provision(f.Context(), f.key.ID(), 1, nil)) }

// open returns a directory on a connection of its own.
func (f *fleet) open() *Directory {
	d := must(Open(f.Context(), must(store.New(f.nats.Connect(), "")), f.key, nil))
	f.Cleanup(d.Close)
	return d
}

func (f *fleet) create(t Token) (id, bearer string) {
	f.Helper()
	t, bearer, err := Create(f.Context(), f.store, f.key, t)
	if err != nil {
		f.Fatal(err)
	}
	return t.ID, bearer
}

func (f *fleet) revoke(tenant, id string) { must(Revoke(f.Context(), f.store, f.key, tenant, id)) }

func alice() Token { return Token{Caller: "alice", Tenant: "acme", Role: Call} }

func ended(c *Caller) func() bool {
	return func() bool {
		select {
		case <-c.Done():
			return true
		default:
			return false
		}
	}
}

// refused checks for the one refusal that every bad credential gets.
func refused(tb testing.TB, what string, c *Caller, err error) {
	tb.Helper()
	if e, ok := errors.AsType[*events.Error](err); c != nil || !ok || e.Code != events.Denied || err.Error() != denied().Error() {
		tb.Errorf("%s: got %+v, %v; want the standard refusal", what, c, err)
	}
}
