//go:build chaos && unix

package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
)

// startWorkload keeps calling, starting tasks, deciding held calls, changing catalogs, queueing jobs, adding and
// removing, until stop, which returns when all that was begun has ended.
func (f *fleet) startWorkload(seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var group sync.WaitGroup
	every := func(interval time.Duration, act func(*rand.Rand)) {
		random := rand.New(rand.NewPCG(seed, uint64(interval)))
		group.Go(func() {
			ticker := time.NewTicker(interval)
			defer ticker.Stop()
			for ctx.Err() == nil {
				act(random)
				<-ticker.C
			}
		})
	}
	pick := func(random *rand.Rand) *upstream { return f.standing[random.IntN(standingCount)] }

	every(25*time.Millisecond, func(random *rand.Rand) {
		u, via, ms := pick(random), f.watchers[random.IntN(watcherCount)], max(random.IntN(400)-200, 0)
		id := fmt.Sprintf("%x", random.Uint64())
		group.Go(func() { f.call(via.client, u, id, ms) })
	})
	every(100*time.Millisecond, func(random *rand.Rand) { group.Go(f.startTask(random, pick(random))) })
	every(250*time.Millisecond, func(random *rand.Rand) { group.Go(f.startHeldCall(random, pick(random))) })
	every(60*time.Millisecond, func(random *rand.Rand) { pick(random).change() })
	every(300*time.Millisecond, func(random *rand.Rand) { f.queueRefresh(pick(random)) })
	every(400*time.Millisecond, func(random *rand.Rand) {
		if u := f.passing[random.IntN(passingCount)]; u != nil { // which may be removed under its task
			group.Go(f.startTask(random, u))
		}
		f.addOrRemove(random)
	})
	return func() {
		cancel()
		group.Wait()
	}
}

func (f *fleet) call(c *client.Client, u *upstream, id string, ms int) {
	ctx, cancel := context.WithTimeout(f.t.Context(), 15*time.Second)
	defer cancel()
	_, err := c.Call(ctx, u.spec.Name, "sleep", fmt.Appendf(nil, `{"id":%q,"ms":%d}`, id, ms))
	f.history.noteCall(call{id: id, server: u.spec.Name, err: err, ended: time.Now(), runs: func() int { return u.ExecutionsOf(id) }})
}

func (f *fleet) queueRefresh(u *upstream) {
	subject := events.DefaultNamespace.JobSubject(events.Refresh, events.KeyOf(events.DefaultTenant, u.spec.Name))
	if ack, err := f.js.Publish(f.t.Context(), subject, nil); err == nil {
		u.job = ack.Sequence
		f.history.update(func(h *history) { h.jobs++ })
	}
}

// addOrRemove flips one of the passing names. Each registration has an MCP server
// of its own, so that a connection left over from an earlier one shows.
func (f *fleet) addOrRemove(random *rand.Rand) {
	ctx, cancel := context.WithTimeout(f.t.Context(), harness.Patience)
	defer cancel()
	i := random.IntN(passingCount)
	name, ended := fmt.Sprint("p", i), f.shortagesEnded.Load()
	// A shortage can begin between the write and its copy. The command must then say so, and the
	// change, which is in the store, is checked like any other.
	failed := func(err error) bool {
		short := f.shortagesBegun.Load() > ended
		return err != nil && (!short || !strings.HasPrefix(err.Error(), "the change is in the store, but not yet in its second copy"))
	}
	if u := f.passing[i]; u != nil {
		if err := f.operator.Remove(ctx, name); errors.Is(err, events.UnknownServer) {
			f.t.Error(violation{registrationLost, name + " was registered, and unknown when it was to be removed"})
		} else if failed(err) {
			f.t.Errorf("removing %s: %v", name, err)
		}
		f.passing[i], f.retired = nil, append(f.retired, u)
		f.history.update(func(h *history) { h.removes[name]++ })
		return
	}
	f.passing[i] = f.newUpstream(name, fmt.Sprintf("%s-%x", name, random.Uint64()), random.IntN(5))
	if _, err := f.operator.Apply(ctx, []events.Spec{f.passing[i].spec}, client.ApplyOptions{}); failed(err) {
		f.t.Errorf("adding %s: %v", name, err)
	}
	f.history.update(func(h *history) { h.adds++ })
}
