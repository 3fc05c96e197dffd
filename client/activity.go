package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

// Workers returns the workers that are beating, in order of ID.
func (c *Client) Workers() []events.Worker {
	workers := slices.Clone(c.mirror.roster.Live())
	for i := range workers {
		workers[i].Labels = maps.Clone(workers[i].Labels)
	}
	return workers
}

// Activity asks a server's owner what the record does not say: the catalog's age,
// how calls are going, and, for an admin, its command or URL and what its child has printed:
// that of a local client's instance, if it has one.
func (c *Client) Activity(ctx context.Context, server string, caller Caller) (events.Activity, error) {
	r := c.mirror.latest(server).Record
	if r == nil {
		return events.Activity{}, c.mirror.unknown(server)
	}
	if !c.mirror.roster.Beating(r.Owner) {
		return events.Activity{}, c.sender.unowned(r)
	}
	found, err := c.sender.inspect(ctx, rpc.Place{Key: r.Key(), Owner: r.Owner}, Request{Caller: caller})
	if err != nil {
		return events.Activity{}, err
	}
	if len(found) == 0 {
		return events.Activity{}, c.sender.unowned(r)
	}
	if r.Sharing == "" && !registry.HasReplicas(r) && !registry.IsLocal(r) {
		return found[0], nil
	}
	// Its calls run in instances or replicas, on any worker.
	outputOf, _ := json.Marshal(rpc.Inspect{OutputOf: server}) // plain data always encodes
	all, err := c.sender.activities(ctx, Request{Caller: caller, Params: outputOf})
	if output := all[server].Stderr; output != "" && r.Retry == nil { // or else its own says why it fails
		found[0].Stderr = output
	}
	return withCalls(found[0], events.Activity{}, all[server]), err
}

// withCalls returns a with the calls of two others, added up.
func withCalls(a, x, y events.Activity) events.Activity {
	a.Calls, a.Failures, a.Busy = x.Calls+y.Calls, x.Failures+y.Failures, x.Busy+y.Busy
	a.Running, a.Queued = x.Running+y.Running, x.Queued+y.Queued
	a.Instances, a.Stderr = x.Instances+y.Instances, cmp.Or(a.Stderr, x.Stderr, y.Stderr)
	a.LoginLink = cmp.Or(a.LoginLink, x.LoginLink, y.LoginLink)
	a.Withheld = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.Withheld, x.Withheld, y.Withheld))))
	worse := x
	if y.Streak > x.Streak || y.Streak == x.Streak && failedAt(y).After(failedAt(x)) {
		worse = y
	}
	a.Streak, a.LastFailure, a.LastError = worse.Streak, worse.LastFailure, worse.LastError
	return a
}

func failedAt(a events.Activity) time.Time {
	if a.LastError == nil {
		return time.Time{}
	}
	return a.LastError.Time
}

// Activities is [Client.Activity] for all the tenant's servers, by name and
// without stderr, in one request to each worker. If some workers fail to answer
// it returns the others' servers together with the error.
func (c *Client) Activities(ctx context.Context, caller Caller) (map[string]events.Activity, error) {
	return c.sender.activities(ctx, Request{Caller: caller})
}

func (s *sender) activities(ctx context.Context, req Request) (map[string]events.Activity, error) {
	workers := s.mirror.roster.Live()
	found, failures := make([][]events.Activity, len(workers)), make([]error, len(workers))
	var group sync.WaitGroup
	for i, w := range workers {
		group.Go(func() { found[i], failures[i] = s.inspect(ctx, rpc.Place{Owner: w.ID}, req) })
	}
	group.Wait()
	all := map[string]events.Activity{}
	for _, a := range slices.Concat(found...) {
		listed, earlier := a, all[a.Server]
		if !a.Listed.After(earlier.Listed) && earlier.Server != "" {
			listed = earlier
		}
		all[a.Server] = withCalls(listed, earlier, a)
	}
	return all, errors.Join(failures...)
}

func (s *sender) inspect(ctx context.Context, to rpc.Place, req Request) ([]events.Activity, error) {
	reply := s.send(ctx, to, nil, rpc.OpInspect, req)
	if reply.Error != nil {
		return nil, reply.Error
	}
	var found []events.Activity
	if !reply.Moved {
		if err := json.Unmarshal(reply.Body, &found); err != nil {
			return nil, fmt.Errorf("reading the answer of worker %s: %w", to.Owner, err)
		}
	}
	return found, nil
}
