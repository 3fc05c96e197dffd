package reload

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// pollInterval is how often the store's identity is read, and how soon a
	// failed registration is tried again.
	pollInterval    = 500 * time.Millisecond
	registerTimeout = 2 * time.Minute
)

// Follow registers the servers again whenever a file changes, a signal arrives, or
// the store is no longer the one given, which is the one that has them now. It
// returns when ctx ends.
func (f *Files) Follow(ctx context.Context, c *client.Client, b *store.Store, storeID string, signals <-chan os.Signal) {
	defer f.commands.Close()
	var watched atomic.Pointer[[]string]
	watched.Store(new(f.Paths()))
	saved := wake.NewSignal()
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() {
		err := config.Watch(ctx, func() []string { return *watched.Load() }, func() {
			saved.Raise()
		})
		if err != nil {
			f.log.Error("changes to the config will be read only on SIGHUP", "error", err)
		}
	})

	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	var wipes logthrottle.Throttle
	due, failing := f.incomplete, false
	for {
		select {
		case <-ctx.Done():
			return
		case <-saved:
			due = f.reread() || due
		case <-f.commands.Changed():
			due = f.reread() || due
		case <-signals:
			f.log.Info("reading the config again, as signalled")
			clear(f.broken) // whoever asked should be told again
			f.reread()
			f.forCommands(f.commands.Renew)
			due = true
		case <-poll.C:
			if fleet, err := b.State.ReadFleet(ctx); err != nil {
				continue // nothing can be registered until it is back
			} else if fleet.Store != storeID {
				// Each worker that finds the store gone may give it a new identity.
				f.log.Log(ctx, wipes.Level(5*time.Second), "the store is a new one; registering the config's servers again")
				storeID, due = fleet.Store, true
			}
		}
		watched.Store(new(f.Paths()))
		f.runDueCommands(c)
		if !due {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, registerTimeout)
		err := f.Register(attempt, c)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			f.log.Error("the config could not be applied; trying again", "error", err)
		}
		due, failing = err != nil || f.incomplete, err != nil
	}
}
