//go:build unix

package integration_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// The node that retires is a leaf, which is the smallest way to have two with one store.
func TestAWorkerLeavesANodeAtItsLameDuckNoticeAndLosesNoCall(t *testing.T) {
	t.Parallel()
	hub := natstest.Start(t, func(o *server.Options) {
		o.JetStreamDomain, o.LeafNode = "hub", server.LeafNodeOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT}
	})
	retiring := natstest.Start(t, func(o *server.Options) {
		o.JetStream, o.LameDuckGracePeriod, o.LameDuckDuration = false, time.Hour, 2*time.Hour
		o.LeafNode.Remotes = []*server.RemoteLeafOpts{{URLs: []*url.URL{{Scheme: "nats", Host: fmt.Sprint("127.0.0.1:", sure(hub.NATS().Varz(nil)).LeafNode.Port)}}}}
	})
	box, toHub := harness.New(t).OnNATS(hub.URL()), natstest.NewProxy(t, hub.Addr())
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	toHub.Cut()
	worker := box.Worker("--nats", retiring.URL()+",nats://"+toHub.Addr(), "--js-domain", "hub", "--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
	toHub.Restore()
	box.AwaitReady("up")

	agent, calls := box.Client(client.Options{}), 0
	go retiring.NATS().LameDuckShutdown() // the test's end cuts its grace short
	for ctx := patiently(t); len(worker.Logged("NATS is back", toHub.Addr())) == 0; calls++ {
		if _, err := agent.Call(ctx, "up", "echo", nil); err != nil {
			t.Fatalf("call %d: %v", calls, err)
		}
	}
	if ran := up.Executions("echo"); ran != calls {
		t.Errorf("%d calls ran %d times", calls, ran)
	}
	harness.Lacks(t, worker.Log(), "lost NATS")
}
