package client

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
)

// act describes an admin act that has just ended.
func (c *Client) act(ctx context.Context, act, server, name string, began time.Time, err error) audit.Record {
	return audit.Record{
		Time: began, Duration: events.Duration(time.Since(began)),
		Tenant: c.tenant, Caller: audit.Actor(ctx, c.actor),
		Act: act, Server: server, Name: name, Outcome: audit.Outcome(err),
	}
}

// audit stores the records of admin acts. The acts stand whether or not that
// works, so a failure is logged and not returned.
func (c *Client) audit(ctx context.Context, acts ...audit.Record) {
	if err := audit.Log(ctx, c.store, acts...); err != nil {
		c.mirror.log.Warn("an admin act is missing from the audit stream", "act", acts[0].Act, "server", acts[0].Server, "error", err)
	}
}
