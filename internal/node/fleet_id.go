package node

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/store"
)

// fleetID is the ID by which a worker knows a gateway of its own fleet. It changes when
// the store is wiped.
type fleetID struct {
	// value is in the form of a header's, so that telling it allocates nothing.
	value     atomic.Pointer[[]string]
	cancel    context.CancelFunc
	following sync.WaitGroup
}

// followFleetID returns once the ID is known. The caller stops the result.
func followFleetID(ctx context.Context, state store.State) (*fleetID, error) {
	id := new(fleetID)
	set := func(fleet store.Fleet) { id.value.Store(&[]string{loop.FleetID(fleet.Store)}) }
	if err := store.Retry(ctx, func() error {
		fleet, err := state.ReadFleet(ctx)
		set(fleet)
		return err
	}); err != nil {
		return nil, err
	}
	following, cancel := context.WithCancel(context.WithoutCancel(ctx))
	id.cancel = cancel
	id.following.Go(func() { state.FollowFleet(following, set) })
	return id, nil
}

func (id *fleetID) get() string { return (*id.value.Load())[0] }

func (id *fleetID) stop() {
	id.cancel()
	id.following.Wait()
}

// tell names the fleet in answer to all that may be a handshake, so that its workers
// know it even with a wrong token, host name or path.
func (id *fleetID) tell(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header[mcpwire.HeaderSession] == nil && r.Header[mcpwire.HeaderName] == nil {
			w.Header()[loop.Header] = *id.value.Load()
		}
		next.ServeHTTP(w, r)
	})
}
