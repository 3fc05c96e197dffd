package upstream

import "github.com/toolberth/toolberth/internal/budget"

// sharedRoom counts, against the server, the message that is being read from a stream
// that all requests share. Its reader clears it as soon as the message is whole, and the
// call that it answers then counts it.
type sharedRoom struct {
	budget.Meter
	held budget.Reservation
}

func newSharedRoom(o Options, life *lifetime) *sharedRoom {
	r := &sharedRoom{held: o.Budget.Reserve(o.Owner)}
	r.Meter = r.held.Result(life.alive)
	return r
}

func (r *sharedRoom) clear() { r.held.Clear() }
