//go:build upgrade

package integration_test

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeCarriesLargeArgumentsAndResultsBetweenTheVersions(t *testing.T) {
	t.Parallel()
	var text strings.Builder
	for text.Len() < 3<<20 {
		text.WriteString(rand.Text())
	}
	large := `{"text":"` + text.String() + `"}`
	for _, releasedWorker := range []bool{true, false} {
		box := harness.New(t).OnNATS(natstest.Start(t).URL())
		worker, gateway := box, box.Released()
		if releasedWorker {
			worker, gateway = gateway, worker
		}
		up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
		worker.Worker("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
		worker.AwaitReady("up")
		c := askedClient(t, gateway.Gateway("--no-auth").URL, mcptest.LegacyVersion, func() {})
		result, err := c.CallTool(patiently(t), &mcp.CallToolParams{Name: "up__echo", Arguments: json.RawMessage(large)})
		noError(t, err)
		if got := result.Content[0].(*mcp.TextContent).Text; got != large {
			t.Errorf("with a released worker %v, %d bytes came back as %d: %.200s", releasedWorker, len(large), len(got), got)
		}
	}
}
