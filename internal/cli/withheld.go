package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
)

// addWithheld names the variables that each server seems to need and is not given: those that
// its worker has and, with the fleet key, those of this shell. A serve in the background has few.
func addWithheld(ctx context.Context, f *node.Fleet, c *client.Client, reports []report) {
	key, keyErr := f.Key()
	shell, checked := environ.Parse(os.Environ()), false
	for i := range reports {
		r := &reports[i]
		activity := cmp.Or(r.Activity, new(events.Activity))
		names := slices.Clone(activity.Withheld)
		if s, ok := c.Snapshot().Server(r.Name); ok && keyErr == nil && r.Transport == events.Stdio {
			spec, err := registry.Spec(key, s.Record())
			if errors.Is(err, seal.ErrOtherKey) && !checked { // after a rotation it takes the former keys
				checked = true
				ctx, cancel := context.WithTimeout(ctx, time.Second)
				_, keyErr = f.CheckedKey(ctx)
				cancel()
				spec, err = registry.Spec(key, s.Record())
			}
			if err == nil {
				names = append(names, environ.Withheld(r.Name, spec.Endpoint, shell, activity.Stderr)...)
			}
		}
		slices.Sort(names)
		r.Withheld = slices.Compact(names)
	}
}
