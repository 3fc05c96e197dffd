package connections

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/upstream"
)

// maxTold bounds the callers that one connection remembers having told of a restart.
const maxTold = 10_000

// Conn is a pooled connection to a server.
type Conn struct {
	*upstream.Conn
	// Child identifies a stdio child.
	Child string
	// Subscribers are those who follow its resources.
	Subscribers Subscribers

	// open is set once its catalog has been checked for held changes.
	open atomic.Bool
	// restarted says that another child came before this one.
	restarted bool
	// users is nil unless it is a child that starts on use.
	users *users

	mu   sync.Mutex
	told map[[2]string]bool
}

func dial(ctx context.Context, r *events.Record, e events.Endpoint, o upstream.Options, u *users) (_ *Conn, err error) {
	c := &Conn{users: u}
	if e.Command != "" {
		c.Child, c.restarted = fmt.Sprintf("%.8s%s.%d", r.Identity, r.UID, r.Connections+1), r.Connections > 0
	}
	o.OnResource = c.Subscribers.updated
	c.Conn, err = upstream.Dial(ctx, e, o)
	c.Subscribers.conn = c.Conn
	return c, err
}

// TellRestart reports whether this is the first result that a caller's session
// gets from a child that replaced another. If it starts on use, the session must also
// have used an earlier one.
func (c *Conn) TellRestart(caller, session string) bool {
	if !c.restarted && c.users == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	who := [2]string{caller, session}
	if c.told[who] || len(c.told) >= maxTold {
		return false
	}
	if c.told == nil {
		c.told = map[[2]string]bool{}
	}
	c.told[who] = true
	return c.users == nil || c.users.arrive(len(c.told), caller, session)
}
