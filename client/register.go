package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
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
	if err := checkKey(ctx, c.keys); err != nil {
		return nil, err
	}
	floor, err := c.registrar.revisionFloor(ctx)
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
				outcomes[i].Action, err = c.registrar.register(ctx, batch, specs[i], o, floor)
			} else if !o.DryRun {
				act = audit.Remove
				if err = c.registrar.remove(ctx, outcomes[i].Name, o.KeepPruned); errors.Is(err, events.UnknownServer) {
					err = nil
				}
			}
			if !o.DryRun && (err != nil || outcomes[i].Action != Unchanged && outcomes[i].Action != Skipped) {
				acts[i] = c.auditor.act(ctx, act, outcomes[i].Name, string(outcomes[i].Action), began, err)
			}
			if err != nil {
				outcomes[i].Action, failures[i] = Failed, fmt.Errorf("server %.200q: %w", outcomes[i].Name, err)
			}
			return nil
		})
	}
	_ = writes.Wait()
	failures = append(failures, batch.Finish(ctx))
	c.auditor.record(ctx, slices.DeleteFunc(acts, func(r audit.Record) bool { return r.Act == "" })...)
	return outcomes, errors.Join(failures...)
}

// Remove unregisters a server. Its owner closes the connection, and drops its
// catalogs, credentials and private instances.
func (c *Client) Remove(ctx context.Context, server string) error {
	began := time.Now()
	err := c.registrar.remove(ctx, server, 0)
	c.auditor.record(ctx, c.auditor.act(ctx, audit.Remove, server, "", began, err))
	return err
}
