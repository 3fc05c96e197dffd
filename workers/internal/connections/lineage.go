package connections

import (
	"maps"
	"os"
	"path/filepath"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
)

// withLineage tells a child which config files led to it: those that led to this process,
// and the one that has its entry.
func withLineage(e events.Endpoint, source string) events.Endpoint {
	if e.Command == "" || !filepath.IsAbs(source) {
		return e
	}
	env := map[string]string{}
	maps.Copy(env, e.Env)
	env[loop.Variable] = loop.ParseLineage(os.Getenv(loop.Variable)).With(source).String()
	e.Env = env
	return e
}
