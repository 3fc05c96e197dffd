package workers

import (
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/internal/upstream"
)

// maxTold bounds the callers that one connection remembers having told of a restart.
const maxTold = 10_000

// connection is a pooled connection to a server.
type connection struct {
	*upstream.Conn
	// open is set once its catalog has been screened, and calls may use it.
	open atomic.Bool
	// child identifies a stdio child, and restarted says that one came before it.
	child     string
	restarted bool

	subscriptions subscriptions

	// Only the tenure's loop touches these.
	first listing // from the dial, until it is published
	evict func()  // takes it out of the pool

	mu   sync.Mutex
	told map[[2]string]bool
}

// tellRestart reports whether this is the first result that a caller's session
// gets from a child that replaced another.
func (c *connection) tellRestart(caller, session string) bool {
	if !c.restarted {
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
	return true
}
