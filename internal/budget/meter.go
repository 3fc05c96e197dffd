package budget

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
)

// Meter adds the bytes of a call's arguments, or of its result, to its reservation. Its
// errors are of type [*events.Error], and only those about arguments say "not run". The
// zero value counts nothing.
type Meter struct {
	ctx         context.Context
	reservation *Reservation
	part        part
}

// Expect says that a message of n bytes is on its way. It reserves nothing, but refuses
// one that could never fit, and keeps the start of a large one from passing for a small call.
func (m *Meter) Expect(n int) error {
	r := m.reservation
	if !r.counts() || n <= Uncounted {
		return nil
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	r.large = r.large || !b.small(int64(n))
	if m.beyondLocked(int64(n)) {
		return m.refuseLocked(int64(n))
	}
	return nil
}

// Grow counts n bytes that are about to be allocated. It waits briefly for room.
func (m *Meter) Grow(n int) error { return m.grow(int64(n), true) }

// TryGrow counts n bytes that are in memory already, and so must not wait.
func (m *Meter) TryGrow(n int) error { return m.grow(int64(n), false) }

// Shrink gives back n bytes that were counted.
func (m *Meter) Shrink(n int) {
	r := m.reservation
	if !r.counts() || n == 0 {
		return
	}
	r.budget.mu.Lock()
	defer r.budget.mu.Unlock()
	if m.part == result {
		// It was a notification, and the call may run on for long.
		if r.answer = max(r.answer-int64(n), 0); r.answer <= Uncounted {
			r.budget.fallBackLocked(r, result)
		}
	}
	r.budget.shrinkLocked(r, max(r.size-int64(n), 0))
}

func (m *Meter) grow(n int64, mayWait bool) error {
	r := m.reservation
	if !r.counts() || n == 0 {
		return nil
	}
	b := r.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	// A short answer always has room, however large the arguments.
	if !r.released && (r.size+n <= Uncounted || m.part == result && r.answer+n <= Uncounted) {
		b.resizeLocked(r, r.size+n)
	} else if !m.findRoomLocked(n, mayWait) {
		return m.refuseLocked(n)
	}
	if m.part == result {
		r.answer += n
	}
	return nil
}

func (m *Meter) findRoomLocked(n int64, mayWait bool) bool {
	r, b := m.reservation, m.reservation.budget
	defer b.forgetLocked(r.owner)
	return !r.released && !m.beyondLocked(n) && (b.grantLocked(r, m.part, n) || mayWait && m.awaitLocked(n))
}

// awaitLocked waits for room with the lock let go, and reports whether it came.
func (m *Meter) awaitLocked(n int64) bool {
	r, b := m.reservation, m.reservation.budget
	w := b.enqueueLocked(r, m.part, n)
	if w == nil {
		return false
	}
	b.mu.Unlock()
	timedOut := false
	select {
	case <-w.granted:
	case <-m.ctx.Done():
	case <-time.After(b.wait):
		timedOut = true
	}
	b.mu.Lock()
	return b.dequeueLocked(w, timedOut) && !r.released
}

// beyondLocked reports whether n more bytes would not fit even if no other call held any.
func (m *Meter) beyondLocked(n int64) bool {
	r := m.reservation
	return r.size+n > r.budget.sixteenths(ceilings[m.part].most)
}

func (m *Meter) refuseLocked(n int64) error {
	r, b := m.reservation, m.reservation.budget
	r.refused = true
	b.refused++
	var e *events.Error
	switch {
	case m.beyondLocked(n):
		e = events.Errorf(events.TooLarge, "the call does not fit in the %d bytes that this process has for calls; raise --max-in-flight", b.limit)
	case m.part == result:
		e = events.Errorf(events.TooLarge, "there was no room for the result: other calls hold the memory that --max-in-flight allows")
	default:
		e = events.Errorf(events.Busy, "there is no room for the arguments now: other calls hold the memory that --max-in-flight allows")
		e.RetryAfter = events.Duration(time.Second)
	}
	e.Ran = m.part == result
	return e
}
