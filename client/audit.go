package client

import (
	"context"
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
)

// auditor records a client's admin acts.
type auditor struct {
	store         *store.Store
	tenant, actor string
	log           *slog.Logger
}

// act describes an admin act that has just ended.
func (a auditor) act(ctx context.Context, act, server, name string, began time.Time, err error) audit.Record {
	return audit.Record{
		Time: began, Duration: events.Duration(time.Since(began)),
		Tenant: a.tenant, Caller: audit.Actor(ctx, a.actor),
		Act: act, Server: server, Name: name, Outcome: audit.Outcome(err),
	}
}

// record stores the records of admin acts. The acts stand whether or not that
// works, so a failure is logged and not returned.
func (a auditor) record(ctx context.Context, acts ...audit.Record) {
	if err := audit.Log(ctx, a.store, acts...); err != nil {
		a.log.Warn("an admin act is missing from the audit stream", "act", acts[0].Act, "server", acts[0].Server, "error", err)
	}
}
