package admin

import (
	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// Visible returns a server with only the tools that the caller may see.
func Visible(caller *access.Caller, server *client.Server) *client.Server {
	if caller.SeesEveryTool() {
		return server
	}
	return server.Filter(func(tool events.Definition) bool {
		return caller.May(access.See, access.Tool(server.Name(), tool.Name))
	})
}

// KnowsTool reports whether a tool may be named to the caller in events and diffs.
// An admin is told of those that the server's own filters hide, having to approve
// them too.
func KnowsTool(caller *access.Caller, server string, filters events.View, tool string) bool {
	action := access.SeeWithheld
	if filters.Offers(tool) {
		action = access.See
	}
	return caller.May(action, access.Tool(server, tool))
}
