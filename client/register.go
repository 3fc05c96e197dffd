package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
)

const writesAtOnce = 32

// ApplyOptions say how [Client.Apply] registers servers.
type ApplyOptions struct {
	// Source is recorded with each server, such as a config file's path.
	Source string
	// Prune removes the servers of the same Source that are not among the specs.
	Prune bool
	// KeepPruned is how long a pruned server keeps its secrets, approvals and history.
	// It gets them back if it is registered again with the same endpoint and credentials.
	KeepPruned time.Duration
	// DryRun reports what would be done, and does nothing.
	DryRun bool
}

// Action is what [Client.Apply] did to one server.
type Action string

// The actions.
const (
	Added Action = "added"
	// Replaced is a new endpoint or credential, and so a new connection.
	Replaced Action = "replaced"
	// Updated is new settings, with the connection kept.
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	// Pruned is a server that [ApplyOptions.Prune] removed.
	Pruned Action = "pruned"
	// Skipped is a server whose spec is [events.Spec.Waiting].
	Skipped Action = "skipped"
	// Failed is a server that the returned error names.
	Failed Action = "failed"
)

// Applied is the outcome of [Client.Apply] for one server.
type Applied struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
}

// Apply registers servers, and returns once snapshots have them; they may not have
// connected yet. A spec that cannot work is registered as invalid. One server's
// failure costs no other: the error names each, and the outcomes cover all.
// It needs the fleet key.
func (c *Client) Apply(ctx context.Context, specs []events.Spec, o ApplyOptions) ([]Applied, error) {
	if len(o.Source) > registry.MaxSourceBytes {
		return nil, fmt.Errorf("the source is %d bytes long; the limit is %d", len(o.Source), registry.MaxSourceBytes)
	}
	if err := c.checkKey(ctx); err != nil {
		return nil, err
	}
	floor, err := c.revisionFloor(ctx)
	if err != nil {
		return nil, err
	}
	outcomes := make([]Applied, len(specs))
	named := map[string]bool{}
	for i, spec := range specs {
		if named[spec.Name] {
			return nil, fmt.Errorf("server %q is given twice", spec.Name)
		}
		named[spec.Name], outcomes[i].Name = true, spec.Name
	}
	for s := range c.Snapshot().Servers() {
		if o.Prune && s.record.Source == o.Source && !named[s.Name()] {
			outcomes = append(outcomes, Applied{s.Name(), Pruned})
		}
	}

	failures, acts := make([]error, len(outcomes)), make([]audit.Record, len(outcomes))
	batch := c.store.Records.NewBatch()
	var writes errgroup.Group
	writes.SetLimit(writesAtOnce)
	for i := range outcomes {
		writes.Go(func() error {
			var err error
			began, act := time.Now(), audit.Apply
			if i < len(specs) {
				outcomes[i].Action, err = c.register(ctx, batch, specs[i], o, floor)
			} else if !o.DryRun {
				act = audit.Remove
				if err = c.remove(ctx, outcomes[i].Name, o.KeepPruned); errors.Is(err, events.UnknownServer) {
					err = nil
				}
			}
			if !o.DryRun && (err != nil || outcomes[i].Action != Unchanged && outcomes[i].Action != Skipped) {
				acts[i] = c.act(ctx, act, outcomes[i].Name, string(outcomes[i].Action), began, err)
			}
			if err != nil {
				outcomes[i].Action, failures[i] = Failed, fmt.Errorf("server %.200q: %w", outcomes[i].Name, err)
			}
			return nil
		})
	}
	_ = writes.Wait()
	failures = append(failures, batch.Finish(ctx))
	c.audit(ctx, slices.DeleteFunc(acts, func(r audit.Record) bool { return r.Act == "" })...)
	return outcomes, errors.Join(failures...)
}

func (c *Client) register(ctx context.Context, batch *store.RecordBatch, spec events.Spec, o ApplyOptions, floor uint64) (Action, error) {
	if err := events.CheckName(spec.Name); err != nil {
		return Failed, err
	}
	if spec.Waiting {
		return Skipped, nil
	}
	spec = registry.Admit(spec, int(c.store.Conn.MaxPayload()))
	key, action := events.KeyOf(c.tenant, spec.Name), Unchanged
	// A name that the mirror lacks is most likely new, which saves two reads. If
	// it was purged since the floor was read, its marker fails the swap.
	var known *store.Stored
	if c.mirror.latest(spec.Name).Record == nil {
		known = &store.Stored{}
	}
	guessing := known != nil
	stored, err := batch.Update(ctx, key, known, func(r *events.Record) (_ *events.Record, err error) {
		added := r == nil || r.Removed
		if added && !guessing {
			if floor, err = c.revisionFloor(ctx); err != nil {
				return nil, err
			}
		}
		guessing = false
		returned := registry.Return(c.key, r, spec, o.Source, time.Now())
		if added {
			r = cmp.Or(returned, registry.Successor(r, c.tenant, spec.Name, floor))
		}
		identity := r.Identity
		switch changed := registry.Register(c.key, r, spec, o.Source, time.Now()); {
		case added:
			action = Added
		case !changed:
			return nil, store.Unchanged
		case r.Identity != identity:
			action = Replaced
		default:
			action = Updated
		}
		if o.DryRun {
			return nil, store.Unchanged
		}
		return r, nil
	})
	if errors.Is(err, store.ErrMalformed) {
		if o.DryRun {
			return Added, nil
		}
		if err = c.replaceMalformed(ctx, spec.Name); err == nil {
			return c.register(ctx, batch, spec, o, floor)
		}
	}
	if err != nil || o.DryRun || action == Unchanged {
		return action, err
	}
	if action != Updated && stored.Record.Runs() {
		// If this is lost, the owner starts the discovery by itself after a few seconds.
		_, _ = c.store.Jobs.Queue(ctx, events.Discover, key, events.Job{})
	}
	c.catchUp(ctx, spec.Name, func(s *Server) bool {
		return s != nil && s.record.UID == stored.Record.UID && s.record.SpecSum == stored.Record.SpecSum && s.record.Source == o.Source
	})
	return action, nil
}

// Remove unregisters a server. Its owner closes the connection, and drops its
// catalogs, credentials and private instances.
func (c *Client) Remove(ctx context.Context, server string) error {
	began := time.Now()
	err := c.remove(ctx, server, 0)
	c.audit(ctx, c.act(ctx, audit.Remove, server, "", began, err))
	return err
}

func (c *Client) remove(ctx context.Context, server string, keep time.Duration) error {
	if err := events.CheckName(server); err != nil {
		return c.unknown(server)
	}
	uid := ""
	_, err := c.store.Records.Update(ctx, events.KeyOf(c.tenant, server), nil, func(r *events.Record) (*events.Record, error) {
		switch now := time.Now(); {
		case r == nil || uid != "" && r.UID != uid || r.Removed && (r.Kept == nil || keep > 0):
			return nil, store.Unchanged
		case r.Removed: // it has been announced, and only what it kept is left to drop
			r.Kept, r.Approved, r.Callers = nil, nil, nil
		case keep > 0:
			registry.TombstoneKeeping(r, now, now.Add(keep))
		default:
			registry.Tombstone(r, now)
		}
		uid = r.UID
		return r, nil
	})
	if errors.Is(err, store.ErrMalformed) {
		if err = c.replaceMalformed(ctx, server); err == nil {
			c.catchUp(ctx, server, func(s *Server) bool { return s == nil })
		}
		return err
	}
	if err != nil {
		return err
	}
	if uid == "" {
		return c.unknown(server)
	}
	c.catchUp(ctx, server, func(s *Server) bool { return s == nil || s.record.UID != uid })
	return nil
}

// replaceMalformed puts a tombstone in the place of a malformed record, so that its owner and
// its watchers let go of what they remember. The record took its revision with it,
// which the last event still knows.
func (c *Client) replaceMalformed(ctx context.Context, server string) error {
	subject := string(events.KeyOf(c.tenant, server)) + "." + string(events.CatalogUpdated)
	m, err := c.store.Events.Newest(ctx, subject)
	if err != nil {
		return fmt.Errorf("repairing the record of %q: %w", server, err)
	}
	var last events.Event
	_ = json.Unmarshal(m.Data, &last) // there is none if it never listed, or not for a week
	if known := c.mirror.latest(server).Record; known != nil {
		last.Revision = max(last.Revision, known.Revision)
	}
	r := registry.Successor(nil, c.tenant, server, last.Revision)
	registry.Tombstone(r, time.Now())
	return c.store.Records.ReplaceMalformed(ctx, r)
}

// catchUp lets the client read its own write. The wait is bounded, since another
// write may have replaced this one before the mirror saw it.
func (c *Client) catchUp(ctx context.Context, name string, seen func(*Server) bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*loadTimeout)
	defer cancel()
	_, _ = c.mirror.await(ctx, name, seen)
}

func (c *Client) revisionFloor(ctx context.Context) (floor uint64, err error) {
	err = store.Retry(ctx, func() (err error) {
		floor, err = c.store.State.RevisionFloor(ctx)
		return err
	})
	return floor, err
}
