package admin

import (
	"context"
	"slices"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// auditScanTime is how long a comparison waits for the audit stream.
const auditScanTime = 5 * time.Second

// addCallers names who used the tools that a comparison removes or changes, for those who may
// read the audit stream. The comparison stands without them if that is slow, or closed to this connection.
func (r Revisions) addCallers(ctx context.Context, c *Comparison) {
	tools := slices.Concat(c.Names(events.Tool, events.Deleted), c.Names(events.Tool, events.Changed))
	if len(tools) == 0 || !r.caller.May(access.ReadAudit, access.Target{}) {
		return
	}
	patience := auditScanTime
	if deadline, limited := ctx.Deadline(); limited {
		patience = min(patience, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	uses, err := r.client.ToolUses(ctx, c.Server, tools)
	c.Callers, c.CallersIncomplete = uses, err != nil
}

// CallersOf returns who used the tool that a change is of, the busiest first.
func (c *Comparison) CallersOf(change events.Change) (uses []client.ToolUse) {
	for _, use := range c.Callers {
		if change.Kind == events.Tool && use.Tool == change.Name {
			uses = append(uses, use)
		}
	}
	return uses
}

// KeepBreaking leaves out the changes that break no caller, and those who used their tools.
func (c *Comparison) KeepBreaking() {
	c.Changes = slices.DeleteFunc(c.Changes, func(change events.Change) bool { return !change.Breaking })
	var kept []client.ToolUse
	for _, change := range c.Changes {
		kept = append(kept, c.CallersOf(change)...)
	}
	c.Callers = kept
}
