package cli

import (
	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/gateway"
)

// gatewayFlags describe the MCP endpoint.
type gatewayFlags struct{ given gateway.Options }

func (g *gatewayFlags) add(cmd *cobra.Command, overHTTP bool) {
	flags, o := cmd.Flags(), &g.given
	o.MaxSessions, o.SessionIdle = gateway.DefaultMaxSessions, gateway.DefaultSessionIdle
	flags.IntVar(&o.PageSize, "page-size", 0, "`definitions` in one page of a list; 0 is all, since some clients read only the first page")
	flags.IntVar(&o.NameLength, "name-length", gateway.DefaultNameLength, "longest tool name, in `characters`; give every gateway the same")
	flags.IntVar(&o.MaxBodyBytes, "max-body", gateway.DefaultMaxBodyBytes, "largest message from an MCP client, in `bytes`")
	if overHTTP {
		flags.IntVar(&o.MaxSessions, "max-sessions", o.MaxSessions, "most `sessions` and listen streams at once")
		flags.DurationVar(&o.SessionIdle, "session-idle", o.SessionIdle, "how long a session lasts with no request and no stream")
	}
}

func (g *gatewayFlags) options() (*gateway.Options, error) {
	const longestName = 128 // the protocol's
	o := g.given
	switch {
	case o.PageSize < 0:
		return nil, usagef("--page-size must be 0 or more")
	case o.NameLength < gateway.MinNameLength || o.NameLength > longestName:
		return nil, usagef("--name-length must be from %d to %d", gateway.MinNameLength, longestName)
	case o.MaxBodyBytes <= 0:
		return nil, usagef("--max-body must be more than 0")
	case o.MaxSessions <= 0:
		return nil, usagef("--max-sessions must be more than 0")
	case o.SessionIdle <= 0:
		return nil, usagef("--session-idle must be more than 0")
	}
	return &o, nil
}
