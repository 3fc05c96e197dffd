package replicas

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/placement"
)

// maxErrorBytes bounds what the parent repeats of each replica's failure.
const maxErrorBytes = 300

// errBusy has a server looked at again, when a replica that is to go may have ended its calls.
var errBusy = errors.New("a replica still has calls in hand")

// carryOut writes a plan. Each write comes back through the mirror and has the server
// looked at again, so one that finds a record changed just leaves it.
func (k *Keeper) carryOut(ctx context.Context, parent *events.Record, wanted events.ReplicaCount, p plan) error {
	if err := k.announce(ctx, parent, wanted, p.stay); err != nil {
		return err
	}
	for _, r := range p.stay {
		if err := k.passOnReconnect(ctx, parent, r); err != nil {
			return err
		}
	}
	if !p.changes() {
		return nil
	}
	// The parent's fence does not cover other keys, so ask whether it still stands.
	if now, err := k.env.Store.Records.Read(ctx, parent.Key()); err != nil || !sameEpoch(now.Record, parent) {
		return err
	}
	for _, m := range p.move {
		if err := k.change(ctx, m.replica, func(r *events.Record) *events.Record {
			placement.Assign(r, m.to, time.Now())
			return r
		}); err != nil {
			return err
		}
	}
	if err := k.add(ctx, parent, p.add); err != nil {
		return err
	}
	var unfinished error
	for _, r := range p.drop {
		// One that the parent has displaced gets no new calls. Those that it has must not
		// fail for the death of another worker, however long they take.
		if r.Owner == k.env.Worker && k.busy(r.Key()) {
			unfinished = errBusy
		} else if err := k.drop(ctx, r); err != nil {
			return err
		}
	}
	return unfinished
}

// announce names the replicas in the parent, for callers.
func (k *Keeper) announce(ctx context.Context, parent *events.Record, wanted events.ReplicaCount, replicas []*events.Record) error {
	var others []events.Replica
	for _, r := range replicas {
		// Every watcher can read this, and a child's output is for admins.
		reason, _, _ := strings.Cut(access.WithoutOutput(r.Error), "\n")
		others = append(others, events.Replica{
			Key: r.Key(), Owner: r.Owner, State: r.State, Serving: registry.Serving(r),
			Cause: r.Cause, Error: strings.ToValidUTF8(reason[:min(len(reason), maxErrorBytes)], ""),
		})
	}
	slices.SortFunc(others, func(a, b events.Replica) int { return strings.Compare(a.Owner, b.Owner) })
	if known := parent.Replicas; known != nil && known.Wanted == wanted && slices.Equal(known.Others, others) {
		return nil
	}
	return k.change(ctx, parent, func(r *events.Record) *events.Record {
		if r.SpecSum == parent.SpecSum {
			r.Replicas = &events.Replicas{Wanted: wanted, Others: others}
		}
		return r
	})
}

// passOnReconnect has a replica replace its connection when a person has asked that of
// the server, as a login does.
func (k *Keeper) passOnReconnect(ctx context.Context, parent, replica *events.Record) error {
	if replica.Reconnect.Asked >= parent.Reconnect.Asked {
		return nil
	}
	return k.change(ctx, replica, func(r *events.Record) *events.Record {
		r.Reconnect.Asked = max(r.Reconnect.Asked, parent.Reconnect.Asked)
		return r
	})
}

// add makes a replica on each of the workers, under the lowest numbers that are free.
func (k *Keeper) add(ctx context.Context, parent *events.Record, workers []string) error {
	_, known := k.records(parent.Key())
	for number := 1; len(workers) > 0; number++ {
		added := registry.NewReplica(k.env.Key, parent, number, workers[0], time.Now())
		key := added.Key()
		if i := slices.IndexFunc(known, func(r *events.Record) bool { return r.Key() == key }); i >= 0 {
			// It may have come through the mirror since the plan was made.
			workers = slices.DeleteFunc(workers, func(id string) bool { return id == known[i].Owner })
			continue
		}
		if _, err := k.env.Store.Records.Update(ctx, key, nil, func(r *events.Record) (*events.Record, error) {
			if r != nil {
				return nil, store.Unchanged
			}
			return added, nil
		}); err != nil {
			return err
		}
		workers = workers[1:]
	}
	return nil
}

// drop deletes a replica. It has no catalog or secret, and so needs no tombstone.
func (k *Keeper) drop(ctx context.Context, replica *events.Record) error {
	return k.change(ctx, replica, func(*events.Record) *events.Record { return nil })
}

// dropStray deletes a replica whose parent no longer has it. It asks the stream's leader,
// since the mirror may have the replica and not yet its parent.
func (k *Keeper) dropStray(ctx context.Context, replica *events.Record) error {
	parent, err := k.env.Store.Records.Read(ctx, events.KeyOf(replica.Tenant, replica.Name))
	if err != nil || registry.IsReplicaOf(replica, parent.Record) {
		return err
	}
	return k.drop(ctx, replica)
}

// change edits a record, unless it has gone or changed hands since it was seen.
func (k *Keeper) change(ctx context.Context, seen *events.Record, edit func(*events.Record) *events.Record) error {
	_, err := k.env.Store.Records.Update(ctx, seen.Key(), nil, func(r *events.Record) (*events.Record, error) {
		if !sameEpoch(r, seen) {
			return nil, store.Unchanged
		}
		return edit(r), nil
	})
	return err
}

func sameEpoch(r, seen *events.Record) bool {
	return r != nil && r.UID == seen.UID && r.Epoch == seen.Epoch
}
