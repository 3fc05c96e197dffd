// Command toolberth keeps the tools of many MCP servers known, current and
// callable. Run it with no arguments for its commands.
package main

import (
	"os"
	"runtime"

	"github.com/toolberth/toolberth/internal/cli"
)

// version is set by -ldflags "-X main.version=v1.2.3".
var version string

func main() {
	runtime.MemProfileRate = 0 // NATS links the profiler in, which would sample allocations for nobody
	os.Exit(cli.Main(version))
}
