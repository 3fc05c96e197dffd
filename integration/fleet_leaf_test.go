//go:build unix

package integration_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// leafRig is a fleet in the JetStream domain "hub", and a leaf node that reaches it only
// by dialling out through link.
type leafRig struct {
	t             *testing.T
	hub, leaf     *natstest.Server
	link          *natstest.Proxy
	onHub, onLeaf *harness.Box
}

func newLeafRig(t *testing.T, leafOptions natstest.Option) *leafRig {
	t.Parallel()
	r := &leafRig{t: t, hub: natstest.Start(t, func(o *server.Options) {
		o.JetStreamDomain, o.LeafNode = "hub", server.LeafNodeOpts{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoAdvertise: true}
	})}
	r.link = natstest.NewProxy(t, fmt.Sprint("127.0.0.1:", sure(r.hub.NATS().Varz(nil)).LeafNode.Port))
	r.leaf = natstest.Start(t, leafOptions, func(o *server.Options) {
		o.LeafNode.ReconnectInterval = waittest.Patience / 1000
		o.LeafNode.Remotes = []*server.RemoteLeafOpts{{URLs: []*url.URL{{Scheme: "nats", Host: r.link.Addr()}}}}
	})
	r.onHub = harness.New(t).OnNATS(r.hub.URL())
	r.onLeaf = r.onHub.With("NATS_URL=" + r.leaf.URL())
	r.awaitLink(1)
	return r
}

func (r *leafRig) awaitLink(links int) {
	r.t.Helper()
	waittest.Until(r.t, "the leaf node's link", func() bool {
		return r.hub.NATS().NumLeafNodes() == links && r.leaf.NATS().NumLeafNodes() == links
	})
}

func withOwnStore(o *server.Options) { o.JetStreamDomain = "edge" }

func TestAWorkerJoinsFromAPrivateNetworkThroughALeafNode(t *testing.T) {
	printed := harness.New(t).Must("permissions", "worker", "--js-domain", "hub", "--inbox-prefix", "_INBOX_toolberth.edge")
	users := sure(server.ProcessConfigFile(harness.New(t).Write("leaf.conf", "authorization { users = [{\nuser: edge, password: p\n"+printed+"}] }\n"))).Users
	r := newLeafRig(t, func(o *server.Options) { o.JetStream, o.Users = false, users })
	edge := r.onLeaf.With("NATS_USER=edge", "NATS_PASSWORD=p", "TOOLBERTH_INBOX_PREFIX=_INBOX_toolberth.edge")
	r.onHub.Worker()
	r.onHub.Expect(1, harness.Args("status --js-domain hubb"), `no JetStream answers in the domain "hubb"`)
	worker := edge.Worker("--js-domain", "hub", "--label", "network=office")

	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	r.onHub.Must("apply", r.onHub.Config("mcp.json", harness.Servers{"inside": harness.HTTP(up).With("placement", map[string]string{"network": "office"})}))
	if owner := r.onHub.AwaitReady("inside")["inside"].Owner; owner != worker.WorkerID {
		t.Errorf("the owner is %s", owner)
	}
	large := strings.Repeat("x", 1500_000)
	if got := r.onHub.Feed(`{"text":"`+large+`"}`, "call", "inside", "echo", "-"); !strings.Contains(got.Stdout, large) {
		t.Errorf("a call too large for one message: %s", got.Stderr)
	}

	r.link.Cut()
	worker.AwaitLog("heartbeats are not reaching JetStream")
	r.link.Restore()
	worker.AwaitLog("heartbeats are reaching JetStream again")
	r.onHub.Must("refresh", "inside")
	r.onHub.Must("call", "inside", "echo")
	harness.Lacks(t, worker.Log(), "Permissions Violation")
}

func TestNoSecondStoreIsMadeAcrossALeafLink(t *testing.T) {
	r := newLeafRig(t, withOwnStore)
	r.onHub.Worker()
	waittest.Until(t, "the leaf's knowing of the hub's streams", func() bool {
		return r.leaf.NATS().GlobalAccount().SubscriptionInterest("toolberth.beat.x")
	})
	r.onLeaf.Expect(1, harness.Args("worker"), "already has a store", "--js-domain")
	if streams := sure(r.leaf.NATS().Jsz(nil)).Streams; streams != 0 {
		t.Errorf("it made %d streams", streams)
	}
	r.onLeaf.Worker("--js-domain", "hub")
	r.onLeaf.Worker("--namespace", "apart")
}

func TestAWorkerWithAStoreOfItsOwnIsGivenNothingAndToldWhy(t *testing.T) {
	r := newLeafRig(t, withOwnStore)
	r.link.Cut()
	r.awaitLink(0)
	ours, stray := r.onHub.Worker(), r.onLeaf.Worker()
	r.link.Restore()
	stray.AwaitLog("uses another store", "--js-domain", ours.WorkerID)
	ours.AwaitLog("uses another store", stray.WorkerID)

	servers, names := harness.Servers{}, []string{}
	for i := range 12 {
		names = append(names, fmt.Sprint("s", i))
		servers[names[i]] = harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))
	}
	r.onHub.Must("apply", r.onHub.Config("mcp.json", servers))
	for name, status := range r.onHub.AwaitReady(names...) {
		if status.Owner != ours.WorkerID {
			t.Errorf("%s is on %s", name, status.Owner)
		}
	}
	listed := r.onHub.Run("workers")
	harness.Lacks(t, listed.Stdout, stray.WorkerID)
	harness.Contains(t, listed.Stderr, stray.WorkerID, "uses another store")
}
