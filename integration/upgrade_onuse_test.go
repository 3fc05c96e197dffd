//go:build upgrade

package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeLeavesASleepingServerToANewWorkerAndOpenToReleasedCallers(t *testing.T) {
	t.Parallel()
	today := harness.New(t).OnNATS(natstest.Start(t).URL())
	released, s := today.Released(), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	released.Worker()
	today.Must("apply", today.Config("mcp.json", harness.Servers{"s": harness.HTTP(s).With("start", "on-use").With("idleTimeout", "300ms")}))
	harness.Contains(t, today.Must("status", "s"), "needs a newer worker")
	worker := today.Worker()
	if owner := today.Await("s", asleep).Owner; owner != worker.WorkerID {
		t.Fatalf("its owner is %s", owner)
	}

	agent := visitor{t: t, url: released.Gateway().URL, token: released.NewToken("old")}
	agent.awaitTools("s__echo")
	harness.Contains(t, agent.call("s__echo", `{"id":"by-gateway"}`), "by-gateway")
	for _, line := range []string{"call s echo", "refresh s", "reconnect s", "status s"} {
		today.Await("s", asleep)
		released.Must(harness.Args(line)...)
	}
	today.Await("s", asleep)
}
