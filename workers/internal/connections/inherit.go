package connections

import (
	"maps"
	"os"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
)

// withInherited completes what a child inherits, and counts the secret values among the
// endpoint's. The worker's own variables come in only here, so no record has them.
func withInherited(e events.Endpoint) events.Endpoint {
	if e.Command == "" || e.Inherited == nil && e.InheritEnv == nil {
		return e
	}
	e.Inherited = maps.Clone(e.Inherited)
	if e.Inherited == nil {
		e.Inherited = environ.Inherit(environ.Parse(os.Environ()), e.InheritEnv)
	}
	if _, ok := e.Inherited["PWD"]; ok && e.Dir != "" {
		e.Inherited["PWD"] = e.Dir
	}
	e.Secrets = slices.Concat(e.Secrets, environ.Secrets(e.Inherited))
	return e
}
