// Package replicas gives a server with "replicas" its further connections. Each is a
// private record that another worker owns, connects and serves like any other.
//
// The owner of the server's own record, the parent, places them (plan.go), writes them
// (write.go), and names them in the parent, where callers find them. No worker claims one
// by itself, so two never meet on a worker.
package replicas

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/placement"
)

const (
	serversAtOnce = 16
	// retryPause is how long a server waits whose records could not be written yet.
	retryPause = time.Second
	// keepTimeout bounds one look at a server, after which its plan may be out of date.
	keepTimeout = 5 * time.Second
)

// Keeper follows the fleet's servers with replicas, and looks after those that this
// worker owns.
type Keeper struct {
	env     *owned.Env
	members *placement.Members
	busy    func(events.Key) bool
	woken   wake.Signal

	mu       sync.Mutex
	families map[events.Key]*family    // by the parent's key
	parents  map[events.Key]events.Key // by a replica's key
	due      map[events.Key]bool
}

// family is a server's records as the worker last saw them.
type family struct {
	parent   *events.Record // nil unless it has replicas
	replicas map[events.Key]*events.Record
}

// NewKeeper returns a keeper that knows of no record yet. Busy reports whether a record that this
// worker owns has calls in hand.
func NewKeeper(env *owned.Env, members *placement.Members, busy func(events.Key) bool) *Keeper {
	return &Keeper{
		env: env, members: members, busy: busy, woken: wake.NewSignal(),
		families: map[events.Key]*family{}, parents: map[events.Key]events.Key{}, due: map[events.Key]bool{},
	}
}

// Observe takes a key's latest record, which is nil if it has none.
func (k *Keeper) Observe(key events.Key, r *events.Record) {
	k.mu.Lock()
	defer k.mu.Unlock()
	parent, wasReplica := k.parents[key]
	switch {
	case registry.IsReplica(r) && !r.Removed:
		parent = events.KeyOf(r.Tenant, r.Name)
		k.parents[key], k.familyLocked(parent).replicas[key] = parent, r
	case wasReplica:
		delete(k.parents, key)
		delete(k.families[parent].replicas, key)
	case registry.HasReplicas(r):
		parent = key
		k.familyLocked(parent).parent = r
	case k.families[key] != nil:
		parent = key
		k.families[parent].parent = nil
	default:
		return
	}
	if f := k.families[parent]; f.parent == nil && len(f.replicas) == 0 {
		delete(k.families, parent)
	}
	k.due[parent] = true
	k.woken.Raise()
}

func (k *Keeper) familyLocked(parent events.Key) *family {
	if k.families[parent] == nil {
		k.families[parent] = &family{replicas: map[events.Key]*events.Record{}}
	}
	return k.families[parent]
}

// Review has every server looked at again, because the workers have changed.
func (k *Keeper) Review() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for key := range k.families {
		k.due[key] = true
	}
	k.woken.Raise()
}

// Run keeps the replicas until ctx ends. Start it once every record has been observed.
func (k *Keeper) Run(ctx context.Context) {
	var failures logthrottle.Throttle
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.woken:
		case <-retry:
		}
		retry = nil
		err := k.keepDue(ctx)
		if err != nil {
			retry = time.After(retryPause)
		}
		if err != nil && ctx.Err() == nil && !errors.Is(err, errBusy) {
			k.env.OnStoreError(err)
			k.env.Log.Log(ctx, failures.Level(time.Minute), "cannot place a server's replicas", "error", err)
		}
	}
}

// keepDue looks at each server that is due, and returns the first failure. Those that
// fail stay due.
func (k *Keeper) keepDue(ctx context.Context) error {
	k.mu.Lock()
	due := k.due
	k.due = map[events.Key]bool{}
	k.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(serversAtOnce)
	for key := range due {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, keepTimeout)
			defer cancel()
			err := k.keep(ctx, key)
			if err != nil {
				k.mu.Lock()
				defer k.mu.Unlock()
				k.due[key] = true
			}
			return err
		})
	}
	return group.Wait()
}

// keep does this worker's part for one server.
func (k *Keeper) keep(ctx context.Context, key events.Key) error {
	parent, all := k.records(key)
	var replicas []*events.Record
	for _, r := range all {
		if registry.IsReplicaOf(r, parent) {
			replicas = append(replicas, r)
		} else if r.Owner == k.env.Worker || r.Owner == "" || k.members.Dead(r.Owner) {
			// The parent may be gone, or with a worker that knows nothing of replicas.
			if err := k.dropStray(ctx, r); err != nil {
				return err
			}
		}
	}
	// A worker that is cut off may have been replaced. It looks again when it is back.
	if parent == nil || parent.Owner != k.env.Worker || !k.members.HeartbeatConfirmed() {
		return nil
	}
	spec, err := registry.Spec(k.env.Key, parent)
	if err != nil {
		return nil // the parent's reconciler records that
	}
	s := situation{parent: parent, wanted: max(spec.Replicas, 1), replicas: replicas, unheard: k.members.Unheard, eligible: k.members.Ranked(parent)}
	if parent.Catalog == nil {
		s.wanted = 1 // a server that has never worked is not tried on every worker
	}
	return k.carryOut(ctx, parent, spec.Replicas, makePlan(s))
}

// records returns a server's parent, which may be nil, and its replicas in order of key.
func (k *Keeper) records(key events.Key) (parent *events.Record, replicas []*events.Record) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f := k.families[key]
	if f == nil {
		return nil, nil
	}
	for _, key := range slices.Sorted(maps.Keys(f.replicas)) {
		replicas = append(replicas, f.replicas[key])
	}
	return f.parent, replicas
}
