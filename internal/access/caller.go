// Package access says who a caller is and what it may do.
package access

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/toolset"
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
	// Owner also registers and removes servers, and manages tokens.
	Owner Role = "owner"
)

var rank = map[Role]int{Read: 1, Call: 2, Admin: 3, Owner: 4}

// Caller is a verified caller. It never changes, though its tool sets may.
type Caller struct {
	// ID is its token's. It is LocalName for the local caller, and empty for the bus
	// caller and an operator.
	ID     string
	Name   string
	Tenant string
	Role   Role
	// Servers and Tools are globs of what it may see and call. Nil allows all.
	Servers, Tools []string
	// Toolset names its token's tool set, if any.
	Toolset string
	// Person and Groups are as in [Token].
	Person string
	Groups []string

	sets      []toolset.Ref // the token's first
	mirror    *toolset.Mirror
	operator  bool
	assertion *seal.Signed
	done      chan struct{}
	limiter   *rate.Limiter // nil without a limit
	rate      Rate
	expires   time.Time
}

// The names that no token can have.
const (
	// BusName is the caller that presents no token on the bus.
	BusName = "bus"
	// LocalName is the caller that presents none over stdio or to an open listener.
	LocalName = "local"
)

// Bus returns the caller that presents no token, whom NATS permissions alone confine.
func Bus(tenant string) *Caller { return &Caller{Name: BusName, Tenant: tenant, Role: Admin} }

// Operator returns the person who runs a command on a connection of their own to
// the fleet. Nothing verifies the name: NATS permissions and the fleet key confine them.
func Operator(name, tenant string) *Caller {
	return &Caller{Name: name, Tenant: tenant, Role: Owner, operator: true}
}

// Assertion returns what a gateway sends on the bus in place of the caller's
// token. Only a key holder can make one, it opens no HTTP listener, and it stops
// working with the token.
// A key rotation changes it, so ask again for each request.
func (c *Caller) Assertion() string { return c.assertion.Text() }

// Done is closed when the caller's token is revoked or expires. It is nil for
// the bus caller and the local one.
func (c *Caller) Done() <-chan struct{} { return c.done }

// Charge counts one request against the token's rate limit in this process, or
// refuses it uncounted. It comes before [Authorize], so that requests which are
// denied are limited too.
func (c *Caller) Charge() *events.Error {
	if c.limiter == nil {
		return nil
	}
	now := time.Now()
	if c.limiter.AllowN(now, 1) {
		return nil
	}
	seconds := (1 - c.limiter.TokensAt(now)) / float64(c.limiter.Limit())
	wait := max(time.Duration(seconds*float64(time.Second)), 0).Truncate(time.Millisecond) + time.Millisecond
	return &events.Error{Code: events.Busy, Message: "this token is over its rate limit", RetryAfter: events.Duration(wait)}
}

type callerKey struct{}

// With returns a context that carries the caller.
func With(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// From returns the caller that ctx carries, or nil.
func From(ctx context.Context) *Caller {
	c, _ := ctx.Value(callerKey{}).(*Caller)
	return c
}
