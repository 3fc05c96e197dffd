// Package access says who a caller is and what it may do.
package access

import (
	"github.com/toolberth/toolberth/events"
)

// Role is how much a caller may do. Each includes the ones before it.
type Role string

// The roles.
const (
	// Read lists and watches.
	Read Role = "read"
	// Call also calls tools, gets prompts and reads resources.
	Call Role = "call"
	// Admin also refreshes, reconnects, approves, and sees a child's stderr.
	Admin Role = "admin"
)

var rank = map[Role]int{Read: 1, Call: 2, Admin: 3}

// Caller is a verified caller. It never changes.
type Caller struct {
	// ID is its token's, and empty for the bus caller.
	ID     string
	Name   string
	Tenant string
	Role   Role
	// Servers and Tools are globs of what it may see and call. Nil allows all.
	Servers, Tools []string
}

// BusName is the name of the caller that presents no token.
const BusName = "bus"

// Bus returns the caller that presents no token, whom NATS permissions alone confine.
func Bus(tenant string) *Caller { return &Caller{Name: BusName, Tenant: tenant, Role: Admin} }

// Has reports whether the caller's role includes role.
func (c *Caller) Has(role Role) bool { return rank[c.Role] >= rank[role] }

// SeesServer reports whether the server exists for this caller.
func (c *Caller) SeesServer(server string) bool {
	return c.Servers == nil || events.Match(c.Servers, server)
}

// SeesTool reports whether a tool, by its server's name for it, exists for this caller.
func (c *Caller) SeesTool(server, tool string) bool {
	return c.SeesServer(server) && (c.Tools == nil || events.Match(c.Tools, tool))
}
