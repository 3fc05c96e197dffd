package cli

import (
	"cmp"
	"os"
	"slices"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/registry"
)

// addWithheld names the variables that each server seems to need and is not given: those that
// its worker has and, with the fleet key, those of this shell. A serve in the background has few.
func addWithheld(f *node.Fleet, c *client.Client, reports []report) {
	key, keyErr := f.Key()
	shell := environ.Parse(os.Environ())
	for i := range reports {
		r := &reports[i]
		activity := cmp.Or(r.Activity, new(events.Activity))
		names := slices.Clone(activity.Withheld)
		if s, ok := c.Snapshot().Server(r.Name); ok && keyErr == nil && r.Transport == events.Stdio {
			if spec, err := registry.Spec(key, s.Record()); err == nil {
				names = append(names, environ.Withheld(r.Name, spec.Endpoint, shell, activity.Stderr)...)
			}
		}
		slices.Sort(names)
		r.Withheld = slices.Compact(names)
	}
}
