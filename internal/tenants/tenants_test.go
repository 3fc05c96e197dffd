package tenants

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// startTenantClients has room for two tenants. Each is opened once ready lets it.
func startTenantClients(t *testing.T, ready func(tenant string) error) *Cache {
	t.Helper()
	t.Parallel()
	nc := natstest.Start(t).Connect()
	b, _ := store.New(nc, "")
	if _, err := b.Provision(t.Context(), "key", 1, nil); err != nil {
		t.Fatal(err)
	}
	tc := New(2, func(ctx context.Context, tenant string) (*client.Client, error) {
		if err := ready(tenant); err != nil {
			return nil, err
		}
		return client.New(ctx, nc, client.Options{Tenant: tenant})
	})
	t.Cleanup(tc.Close)
	return tc
}

func useTenant(t *testing.T, tc *Cache, tenant string) (done func()) {
	t.Helper()
	_, done, err := tc.Borrow(t.Context(), tenant)
	if err != nil {
		t.Fatalf("tenant %s: %v", tenant, err)
	}
	return done
}

func TestAPIMakesRoomForAnotherTenant(t *testing.T) {
	var opened []string
	tc := startTenantClients(t, func(tenant string) error {
		opened = append(opened, tenant)
		return nil
	})
	for _, tenant := range []string{"a", "b", "a", "c"} {
		useTenant(t, tc, tenant)()
	}
	defer useTenant(t, tc, "a")()
	defer useTenant(t, tc, "b")()
	if _, _, err := tc.Borrow(t.Context(), "c"); !errors.Is(err, events.Busy) {
		t.Errorf("with every client in use, another tenant got %v", err)
	}
	if want := []string{"a", "b", "c", "b"}; !slices.Equal(opened, want) {
		t.Errorf("opened %q, want %q", opened, want)
	}
}

func TestAPIRequestDoesNotOutwaitItsDeadlineForTheStore(t *testing.T) {
	outcomes := make(chan error, 2)
	tc := startTenantClients(t, func(string) error { return <-outcomes })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := tc.Borrow(ended, "a"); !errors.Is(err, events.Unavailable) {
		t.Errorf("a request that had ended got %v", err)
	}
	outcomes <- nil
	useTenant(t, tc, "a")() // a second opening would block

	down := errors.New("the store is down")
	outcomes <- down
	outcomes <- nil
	if _, _, err := tc.Borrow(t.Context(), "b"); !errors.Is(err, down) {
		t.Errorf("a failed opening gave %v", err)
	}
	useTenant(t, tc, "b")()
}

func TestAKeptClientIsSharedAndTakesNoRoom(t *testing.T) {
	var opened []string
	tc := startTenantClients(t, func(tenant string) error {
		opened = append(opened, tenant)
		return nil
	})
	defer useTenant(t, tc, "a")()
	defer useTenant(t, tc, "b")()
	for _, tenant := range []string{"a", "c"} {
		if _, err := tc.Keep(t.Context(), tenant); err != nil {
			t.Fatalf("keeping %s: %v", tenant, err)
		}
	}
	for _, tenant := range []string{"d", "e", "c", "a"} {
		useTenant(t, tc, tenant)()
	}
	if want := []string{"a", "b", "c", "d", "e"}; !slices.Equal(opened, want) {
		t.Errorf("opened %q, want %q", opened, want)
	}
}
