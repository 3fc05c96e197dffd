package reconcile

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

func TestAKeptTombstoneIsPurgedOnlyAfterItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := startRig(t, func(r *events.Record) { registry.TombstoneKeeping(r, time.Now(), time.Now().Add(10*time.Minute)) })
		for _, step := range []struct {
			wait   time.Duration
			purged bool
		}{{10 * time.Minute, false}, {2 * time.Minute, true}} {
			g.after(step.wait, func() {
				if g.purged.Load() != step.purged || len(g.dials) > 0 {
					t.Errorf("after %v: purged is %v, with dials at %v", time.Since(g.began), !step.purged, g.dials)
				}
			})
		}
	})
}
