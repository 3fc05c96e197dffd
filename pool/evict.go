package pool

import "time"

// touchLocked records a use. Only pooled on-demand connections need it, so the
// rest do not pay for the clock.
func (p *Pool[C]) touchLocked(e *entry[C]) {
	if e.place != nil {
		e.lastUsed = time.Now()
		p.onDemand.MoveToFront(e.place)
	}
}

// trimLocked evicts on-demand connections over the cap, least recently used first.
func (p *Pool[C]) trimLocked() {
	for place := p.onDemand.Back(); place != nil && p.onDemand.Len() > p.opts.MaxOnDemand; {
		e := place.Value.(*entry[C])
		place = place.Prev()
		if !e.pinned() {
			p.retireLocked(e, LRU)
		}
	}
}

// watchIdleLocked sees to it that an unused on-demand connection has a timer.
// A use does not move the timer, which keeps calls cheap: it fires early, and is
// set again for the remainder, or by the release that ends the use.
func (p *Pool[C]) watchIdleLocked(e *entry[C]) {
	if e.place == nil || e.pinned() || e.timer != nil {
		return
	}
	remaining := e.idleTimeout - time.Since(e.lastUsed)
	if remaining <= 0 {
		p.retireLocked(e, Idle)
		return
	}
	p.setTimerLocked(e, remaining, p.watchIdleLocked)
}

// setTimerLocked runs fire under the lock after a delay, unless the timer is stopped first.
func (p *Pool[C]) setTimerLocked(e *entry[C], delay time.Duration, fire func(*entry[C])) {
	p.running.Add(1)
	var timer *time.Timer
	timer = time.AfterFunc(delay, func() {
		defer p.running.Done()
		p.mu.Lock()
		defer p.mu.Unlock()
		// It may have been stopped while waiting for the lock.
		if e.timer == timer {
			e.timer = nil
			fire(e)
		}
	})
	e.timer = timer
}

func (p *Pool[C]) stopTimerLocked(e *entry[C]) {
	if e.timer != nil && e.timer.Stop() {
		p.running.Done()
	}
	e.timer = nil
}
