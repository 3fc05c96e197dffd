package connections

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// slowDial is when a dial is taken to hang, and gives its place to the next.
const slowDial = time.Second

// dialLimiter bounds the dials under way, per worker and per host. Hung servers
// cannot use the places up: a dial holds one for a second at most, and a server
// whose last dial hung queues in a lane of its own.
type dialLimiter struct {
	quick, slow *semaphore.Weighted
	perHost     int64

	mu    sync.Mutex
	hosts map[hostLane]*hostPlaces
}

type hostLane struct {
	host string
	slow bool
}

type hostPlaces struct {
	*semaphore.Weighted
	users int
}

func newDialLimiter(total, perHost int) *dialLimiter {
	return &dialLimiter{
		quick: semaphore.NewWeighted(int64(total)), slow: semaphore.NewWeighted(int64(total)),
		perHost: int64(perHost), hosts: map[hostLane]*hostPlaces{},
	}
}

// hostOf returns the host that a dial burdens; "" is the worker's own.
func hostOf(r *events.Record) string {
	if r.Transport == events.Stdio {
		return ""
	}
	return r.Target
}

// dialQueue lets servers that a call is waiting for pass the others: a hand-over
// brings hundreds at once, and the call would give up before its server's turn.
type dialQueue struct{ usual, wanted *dialLimiter }

// await waits for a place to dial from.
func (q dialQueue) await(ctx context.Context, host string, wasSlow bool, inbox *owned.Inbox) (release func() bool, err error) {
	if wasSlow {
		return q.usual.acquire(ctx, host, true)
	}
	if arrived := inbox.NextWant(); !inbox.Wanted() {
		queued, leave := context.WithCancel(ctx)
		var watching sync.WaitGroup
		watching.Go(func() {
			select {
			case <-arrived:
				leave()
			case <-queued.Done():
			}
		})
		release, err = q.usual.acquire(queued, host, false)
		leave()
		watching.Wait()
		if err == nil {
			return release, nil
		}
	}
	return q.wanted.acquire(ctx, host, false)
}

// acquire waits for a place. Its release reports whether the dial was slow.
func (d *dialLimiter) acquire(ctx context.Context, host string, wasSlow bool) (release func() bool, err error) {
	lane, key := d.quick, hostLane{host, wasSlow}
	if wasSlow {
		lane = d.slow
	}
	d.mu.Lock()
	places := d.hosts[key]
	if places == nil {
		places = &hostPlaces{Weighted: semaphore.NewWeighted(d.perHost)}
		d.hosts[key] = places
	}
	places.users++
	d.mu.Unlock()
	leave := func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		places.users--
		if places.users == 0 {
			delete(d.hosts, key)
		}
	}

	// The host's place comes first, so that one host's queue holds none of the worker's.
	if err := places.Acquire(ctx, 1); err != nil {
		leave()
		return nil, err
	}
	if err := lane.Acquire(ctx, 1); err != nil {
		places.Release(1)
		leave()
		return nil, err
	}
	free := func() {
		lane.Release(1)
		places.Release(1)
		leave()
	}
	timer := time.AfterFunc(slowDial, free)
	return func() bool {
		quick := timer.Stop()
		if quick {
			free()
		}
		return !quick
	}, nil
}
