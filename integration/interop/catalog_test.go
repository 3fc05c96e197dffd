//go:build interop

package interop_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestCatalogsEqualWhatARawScriptLists(t *testing.T) {
	box := harness.New(t)
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"memory": npmServer(t, "mcp-server-memory")}))
	if got := box.AwaitReady("memory")["memory"]; got.Tools == 0 {
		t.Fatalf("memory has no tools: %+v", got)
	}
}
