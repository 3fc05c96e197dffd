//go:build interop

// Package interop_test tests the built binary against real MCP servers and
// clients from npm. Nothing here reaches beyond loopback once they are installed.
package interop_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// modules returns the packages that package.json pins.
func modules(t *testing.T) harness.Modules {
	t.Helper()
	return harness.NPM(t, "integration/interop")
}

// npmServer returns the config entry that runs an installed server on stdio.
func npmServer(t *testing.T, command string, args ...string) harness.Entry {
	t.Helper()
	return harness.Entry{"command": modules(t).Bin(command), "args": append([]string{}, args...)}
}
