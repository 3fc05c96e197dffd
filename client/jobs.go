package client

import (
	"cmp"
	"context"
	"fmt"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// Refresh has a server listed again, and returns it with that catalog. Calls
// through earlier snapshots are refused from then on. If the listing fails, the
// last catalog stays, marked stale.
func (c *Client) Refresh(ctx context.Context, server string) (*Server, error) {
	return c.work(ctx, events.Refresh, server, func(r *events.Record) events.Work { return r.Refresh })
}

// Reconnect has a server's connection replaced, ignoring any backoff, and
// returns the server once the new connection has listed.
func (c *Client) Reconnect(ctx context.Context, server string) (*Server, error) {
	return c.work(ctx, events.Reconnect, server, func(r *events.Record) events.Work { return r.Reconnect })
}

// Refresh is [Client.Refresh] for this server, which may have come from
// [Client.Ensure] or [Client.Instance].
func (s *Server) Refresh(ctx context.Context) (*Server, error) {
	c := s.client
	if s.private == nil {
		return c.Refresh(ctx, s.Name())
	}
	fresh, err := c.privates.describe(ctx, s.private.identity, s, rpc.OpRefresh)
	c.privates.set(s.private.identity, fresh)
	return fresh, err
}

// Queue publishes a job for a server, and returns once the job is stored.
func (c *Client) Queue(ctx context.Context, kind events.JobKind, server string) error {
	_, err := c.queue(ctx, kind, server)
	return err
}

func (c *Client) queue(ctx context.Context, kind events.JobKind, server string) (seq uint64, err error) {
	if c.mirror.latest(server).Record == nil {
		return 0, c.mirror.unknown(server)
	}
	err = store.Retry(ctx, func() (err error) {
		seq, err = c.store.Jobs.Queue(ctx, kind, events.KeyOf(c.mirror.tenant, server), events.Job{By: audit.Actor(ctx, c.auditor.actor)})
		return err
	})
	return seq, err
}

// work queues a job and waits until the record's counter says that it is done.
func (c *Client) work(ctx context.Context, kind events.JobKind, name string, counter func(*events.Record) events.Work) (*Server, error) {
	before := c.mirror.latest(name).Record
	switch {
	case before == nil:
		return nil, c.mirror.unknown(name)
	case !before.Runs():
		return nil, rpc.ErrDown(before)
	}
	seq, err := c.queue(ctx, kind, name)
	if err != nil {
		return nil, err
	}
	want := max(seq, counter(before).Asked+1)
	var failure *events.Error
	server, err := c.mirror.await(ctx, name, func(s *Server) bool {
		if latest := c.mirror.latest(name).Record; latest == nil || latest.UID != before.UID {
			failure = events.Errorf(events.UnknownServer, "server %q was removed", name)
		} else if s == nil || s.record.UID != before.UID {
			return false
		} else if work := counter(s.record); work.Done >= want {
			failure = counter(s.Record()).Error
			return true
		} else if live := c.mirror.roster.Live(); len(live) > 0 && s.status.Cause == events.CauseNoOwner && unplaceable(s.record, live) != "" {
			failure = events.Errorf(events.Unavailable, "the job stays queued: %s", s.status.Error)
		}
		return failure != nil
	})
	if err != nil {
		reason := "it is still queued or running"
		if s, ok := c.Snapshot().Server(name); ok {
			reason = cmp.Or(s.status.Error, reason)
		}
		return nil, fmt.Errorf("waiting for the %s of %q (%s): %w", kind, name, reason, err)
	}
	if failure != nil {
		return nil, failure
	}
	return server, nil
}
