package access

import (
	"cmp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
)

// Action is something that a caller asks to do. It completes "this token may not".
type Action string

// The actions.
const (
	// See lists and watches. What a caller may not see does not exist for it.
	See Action = "look at servers"
	// Use calls a tool, gets a prompt, reads a resource or subscribes to one.
	Use Action = "make calls"
	// StartInstance starts a private instance of a registered server.
	StartInstance Action = "start an instance of a server"
	// BringServer uses an on-demand server.
	BringServer Action = "bring servers of its own"
	// RefreshPrivate lists the caller's own instance or on-demand server again.
	RefreshPrivate Action = "refresh a private server"
	// Refresh and Reconnect are of a registered server.
	Refresh   Action = "refresh a registered server"
	Reconnect Action = "reconnect a server"
	// SeeWithheld shows what is kept from agents: held changes and filtered tools.
	SeeWithheld Action = "see what is held or filtered out"
	// Approve releases a held change.
	Approve Action = "approve a change"
	// Decide sees the calls that await approval, with their arguments, and allows or denies them.
	Decide Action = "decide on held calls"
	// SeeOutput shows what a child has printed.
	SeeOutput Action = "see what a server has printed"
	// Register adds, changes and removes registered servers.
	Register Action = "register or remove servers"
	// ManageCredentials stores and drops callers' credentials and logins for a server.
	ManageCredentials Action = "manage a server's credentials"
	// ManageTokens creates, lists and revokes the tenant's tokens.
	ManageTokens Action = "manage tokens"
	// ReadAudit reads the tenant's audit records.
	ReadAudit Action = "read the audit stream"
	// SeeAllTenants widens a list of tokens or audit records to every tenant.
	SeeAllTenants Action = "look at other tenants"
	// BackUp writes or restores a backup, which has every tenant.
	BackUp Action = "back up or restore the fleet"
)

// leastRole is the role that each action needs. Nobody may do one that is missing.
var leastRole = map[Action]Role{
	See: Read,
	Use: Call, StartInstance: Call, BringServer: Call, RefreshPrivate: Call,
	Refresh: Admin, Reconnect: Admin, SeeWithheld: Admin, Approve: Admin, Decide: Admin, SeeOutput: Admin,
	ManageCredentials: Admin, ReadAudit: Admin, SeeAllTenants: Admin,
	BackUp:   Admin,
	Register: Owner, ManageTokens: Owner,
}

// LeastRole returns the role that an action needs.
func LeastRole(action Action) Role { return leastRole[action] }

// tenantWide are the actions that reach past any globs or tool set, and so need a caller with none.
var tenantWide = map[Action]bool{Register: true, ManageTokens: true, ReadAudit: true}

// Target is what an action is on. The zero value is nothing in particular, for
// which only the caller's role counts.
type Target struct {
	server, tool       string
	hasServer, hasTool bool
}

// Server returns a registered server as a target.
func Server(name string) Target { return Target{server: name, hasServer: true} }

// Tool returns a tool, by its server's name for it, as a target.
func Tool(server, name string) Target { return Target{server, name, true, true} }

// Authorize returns why the caller may not do the action on the target, or nil.
// Every decision on access is this one. It does not count against the caller's
// rate; [Caller.Charge] does.
func Authorize(c *Caller, action Action, t Target) *events.Error {
	switch decide(c, action, t) {
	case allowed:
		return nil
	case hiddenServer:
		return events.Errorf(events.UnknownServer, "tenant %q has no server %q", c.Tenant, t.server)
	case hiddenTool:
		return events.Errorf(events.UnknownTool, "server %q has no tool %q", t.server, t.tool)
	case noToolset:
		return cmp.Or(c.toolsetRefusal(), events.Errorf(events.Unavailable, "a tool set has just changed; try again"))
	case confined:
		return events.Errorf(events.Denied, "this token may not %s: it is confined to some servers", action)
	case notTenantWide:
		return events.Errorf(events.Denied, "this token may not %s: it is confined to some servers or tools", action)
	case notOperator:
		return events.Errorf(events.Denied, "this token may not %s: that needs a connection to the fleet itself", action)
	}
	return events.Errorf(events.Denied, "this token may not %s: that needs the role %s, and it has %s", action, leastRole[action], c.Role)
}

// May reports whether [Authorize] would allow it, for those who filter a list.
func (c *Caller) May(action Action, t Target) bool { return decide(c, action, t) == allowed }

// SeesEveryTool reports whether the caller may see all the tools of each server that it sees.
func (c *Caller) SeesEveryTool() bool { return c.Tools == nil && c.sets == nil }

// SeesEverything reports whether no globs or tool set confine the caller.
func (c *Caller) SeesEverything() bool { return c.Servers == nil && c.SeesEveryTool() }

type verdict int

const (
	allowed verdict = iota
	hiddenServer
	hiddenTool
	noToolset
	lowRole
	confined
	notTenantWide
	notOperator
)

func decide(c *Caller, action Action, t Target) verdict {
	role, known := leastRole[action]
	bySets := decideToolsets(c, t)
	switch {
	case bySets == noToolset, bySets == hiddenServer:
		return bySets
	case t.hasServer && c.Servers != nil && !glob.Match(c.Servers, t.server):
		return hiddenServer
	case !known || rank[c.Role] < rank[role]:
		return lowRole
	case action == BringServer && (c.Servers != nil || c.sets != nil): // what it brought would be outside them
		return confined
	case !c.SeesEverything() && tenantWide[action]:
		return notTenantWide
	case (action == SeeAllTenants || action == BackUp) && !c.operator:
		return notOperator
	case t.hasTool && c.Tools != nil && !glob.Match(c.Tools, t.tool):
		return hiddenTool
	}
	return bySets
}
