//go:build upgrade

package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeLeavesReplicasUnseenByTheRelease(t *testing.T) {
	t.Parallel()
	today := harness.New(t).OnNATS(natstest.Start(t).URL())
	released := today.Released()
	old, gateway := released.Worker(), released.Gateway()
	today.Worker()
	today.Worker()
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	file := today.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("replicas", "all")})
	today.Must("apply", file)
	for _, replica := range awaitReplicas(t, today, 2).Each {
		if replica.Worker == old.WorkerID {
			t.Errorf("the released worker has a replica")
		}
	}

	// A released worker that records one of these jobs erases the list of replicas.
	for range 8 {
		released.Must("refresh", "up")
	}
	awaitReplicas(t, today, 2)
	if all := released.Status(); len(all) != 1 || !all["up"].Ready() {
		t.Errorf("the release shows %+v", all)
	}
	harness.Contains(t, released.Must("call", "up", "echo", `{"id":"by-command"}`), "by-command")
	v := visitor{t: t, url: gateway.URL, token: released.NewToken("agent")}
	v.awaitTools("up__echo")
	harness.Contains(t, v.call("up__echo", `{"id":"by-gateway"}`), "by-gateway")
	harness.Lacks(t, old.Log()+gateway.Log(), "ignoring a record")

	released.Must("remove", "up")
	up.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 0 })
}
