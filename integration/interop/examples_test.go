//go:build interop

package interop_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestExampleAgentsReactToAChangeAndCallATool(t *testing.T) {
	t.Parallel()
	goAgent := filepath.Join(t.TempDir(), "go-agent")
	if out, err := exec.Command("go", "build", "-o", goAgent, "github.com/toolberth/toolberth/examples/go-agent").CombinedOutput(); err != nil {
		t.Fatalf("building the Go agent: %v\n%s", err, out)
	}
	jsAgent := filepath.Join(harness.NPM(t, "examples/js-agent").Dir, "..", "agent.mjs")

	for name, command := range map[string][]string{"go": {goAgent}, "js": {"node", jsAgent}} {
		t.Run(name, func(t *testing.T) {
			box := harness.New(t)
			up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
			box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
			box.AwaitReady("up")
			url, _ := box.Fleet()

			// The result takes more than two NATS messages.
			agent := box.With("NATS_URL="+url).Program(command[0], append(command[1:], "up", "big", `{"bytes":2500000}`)...)
			agent.AwaitStdout("up is ready: echo")
			up.SetTools(mcptest.Tools("echo", "big")...)
			_, result, reacted := strings.Cut(agent.Output(), "up is ready: echo big\n")
			if n := up.Executions("big"); !reacted || len(strings.TrimSpace(result)) != 2_500_000 || n != 1 {
				t.Errorf("the tool ran %d times, and the agent printed %.200q", n, agent.Stdout())
			}
		})
	}
}
