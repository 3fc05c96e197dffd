package upstream

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/netguard"
)

// Dial connects to a server and shakes hands, within Limits.Connect. A URL with no
// transport is tried as streamable HTTP and then as SSE. The context bounds only
// the dial. When Dial returns, the change stream is open, or is not on offer, or
// OnChange will be called once it opens. The endpoint's maps and slices must not
// change afterwards.
func Dial(ctx context.Context, e events.Endpoint, o Options) (*Conn, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Memory == nil {
		o.Memory = new(Memory)
	}
	first, err := firstApproach(&e, o.Guard)
	if err != nil {
		return nil, err.unsent(true)
	}
	limited, cancel := context.WithTimeout(ctx, o.Limits().Connect.Std())
	defer cancel()

	var c *Conn
	known := o.Memory.recall()
	fits := known.transport == first.transport || known.transport == events.SSE && e.Transport == "" && e.Command == ""
	fits = fits && known != first
	if fits {
		c, err = connect(limited, &e, o, known)
	}
	if !fits || err != nil && wrongApproach(err) {
		c, err = explore(limited, &e, o, first)
	}
	if err != nil {
		if err.Cause == events.CauseTimeout || err.Cause == events.CauseExited {
			o.Memory.remember(approach{}) // either may be the answer to the wrong approach
		}
		return nil, err.unsent(true)
	}
	o.Memory.remember(approach{transport: c.kind, skipProbe: !c.protocol.modern()})

	c.changes.start(limited, c.session.profile.Load(), c.subscriptions.afterGap)
	err = c.life.failure()
	if err == nil && ctx.Err() != nil {
		err = interrupted(ctx, true)
	}
	if err != nil {
		_ = c.Close()
		return nil, err.unsent(true)
	}
	return c, nil
}

func firstApproach(e *events.Endpoint, guard *netguard.Guard) (approach, *Error) {
	switch {
	case e.Protocol != "" && !mcpwire.IsVersion(e.Protocol):
		return approach{}, errorf(events.CauseProtocol, "the protocol %q is not an MCP version such as %s", e.Protocol, mcpwire.LatestLegacy)
	case e.Command != "" || e.Transport == events.Stdio:
		if guard != nil {
			return approach{}, errorf(events.CauseDestination, "an on-demand server must be a URL, not a command")
		}
		return approach{transport: events.Stdio}, nil
	case e.Transport == events.SSE:
		return approach{transport: events.SSE, skipProbe: true}, nil
	case e.Transport == "" || e.Transport == events.HTTP:
		return approach{transport: events.HTTP}, nil
	}
	return approach{}, errorf(events.CauseProtocol, "the transport %q is none of stdio, http and sse", e.Transport)
}

// explore connects with no knowledge of the server.
func explore(ctx context.Context, e *events.Endpoint, o Options, first approach) (*Conn, *Error) {
	c, err := connect(ctx, e, o, first)
	switch {
	case err == nil || ctx.Err() != nil:
	case err.Cause == events.CauseExited && e.Protocol == "":
		// Some old servers exit on the probe.
		return connect(ctx, e, o, approach{transport: events.Stdio, skipProbe: true})
	case first.transport == events.HTTP && e.Transport == "" && wrongApproach(err):
		c, sseErr := connect(ctx, e, o, approach{transport: events.SSE, skipProbe: true})
		// If it is no SSE server either, the first error is the one that helps.
		if sseErr == nil || !wrongApproach(sseErr) && (sseErr.Cause != events.CauseTimeout || err.Server == nil) {
			return c, sseErr
		}
	}
	return c, err
}

// wrongApproach reports whether another transport or era might do better.
func wrongApproach(err *Error) bool {
	return err.rejected() || err.Cause == events.CauseNotMCP || err.maybeSSE
}
