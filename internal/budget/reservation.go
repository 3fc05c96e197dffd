package budget

import "context"

// Reservation is the bytes that one call holds. It is a value so that it can be a field
// of its call, and must not be copied once in use. It is safe for concurrent use. A nil
// one counts nothing, and neither does the zero value.
type Reservation struct {
	budget  *Budget
	owner   Owner
	carrier carrier

	// size is all that it holds, and answer the part that came through a result's meter.
	size, answer int64
	// large is set once the call is known to be large, though it may hold little yet.
	large             bool
	refused, released bool
}

// Reserve returns an empty reservation.
func (b *Budget) Reserve(owner Owner) Reservation { return Reservation{budget: b, owner: owner} }

func (r *Reservation) counts() bool { return r != nil && r.budget != nil }

func (r *Reservation) counted() int64 {
	if r.size <= Uncounted {
		return 0
	}
	return r.size
}

// Arguments returns the meter of bytes that arrive before the call runs. Its waits end with ctx.
func (r *Reservation) Arguments(ctx context.Context) Meter { return Meter{ctx, r, arguments} }

// Result returns the meter of bytes that arrive once the call has begun to run.
func (r *Reservation) Result(ctx context.Context) Meter { return Meter{ctx, r, result} }

// Clear gives back all that r holds. It may grow again.
func (r *Reservation) Clear() { r.empty(false) }

// Release gives back all that r holds, for good. Calling it again does nothing.
func (r *Reservation) Release() { r.empty(true) }

func (r *Reservation) empty(forGood bool) {
	if !r.counts() {
		return
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	r.released = r.released || forGood
	r.answer = 0
	if r.size > maxSmall && b.ReleasedLarge != nil {
		defer b.ReleasedLarge()
	}
	b.shrinkLocked(r, 0)
	r.large, r.refused = false, false
}

// TakeOver moves all that another reservation of the same budget holds to r.
func (r *Reservation) TakeOver(from *Reservation) {
	if !r.counts() || !from.counts() || r.budget != from.budget {
		return
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !r.released {
		r.answer += from.answer
		b.resizeLocked(r, r.size+from.size)
	}
	// Its place ahead goes with it, or a caller could pass its share call by call.
	if a := b.accounts[from.owner]; a != nil && r.owner == from.owner && r.counted() > 0 {
		for p := range ceilings {
			if a.ahead[p] == from {
				a.ahead[p] = r
			}
			if b.ahead[p] == from {
				b.ahead[p] = r
			}
		}
	}
	from.answer = 0
	b.shrinkLocked(from, 0)
	from.large, from.refused = false, false
}

// A front door reaches a worker only through the public API of packages client and
// workers, which has no place for this package's types. So they cross it in a context.
type (
	budgetKey      struct{}
	reservationKey struct{}
)

// With returns a context with which a worker is started, to make it share b.
func With(ctx context.Context, b *Budget) context.Context {
	return context.WithValue(ctx, budgetKey{}, b)
}

// From returns the budget given to [With], or nil.
func From(ctx context.Context) *Budget {
	b, _ := ctx.Value(budgetKey{}).(*Budget)
	return b
}

// carrier is a context that is part of its reservation, and so costs no allocation.
type carrier struct {
	context.Context
	reservation *Reservation
}

func (c *carrier) Value(key any) any {
	if key == (reservationKey{}) {
		return c.reservation
	}
	return c.Context.Value(key)
}

// Attach returns the context for a call whose arguments r already counts, and whose
// result it is to count. It may be called once.
func (r *Reservation) Attach(ctx context.Context) context.Context {
	if !r.counts() {
		return ctx
	}
	r.carrier = carrier{ctx, r}
	return &r.carrier
}

// Attached returns the reservation of the call that ctx is for, or nil.
func Attached(ctx context.Context) *Reservation {
	r, _ := ctx.Value(reservationKey{}).(*Reservation)
	return r
}
