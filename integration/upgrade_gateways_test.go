//go:build upgrade

package integration_test

import (
	"net/http"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// Until the last released gateway has gone, each client has to stay with one gateway.
func TestUpgradeKeepsAClientOfEitherGatewayWorkingWithTheReleasesPermissions(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	config := "authorization { users = [\n{ user: root, password: p }\n{ user: ops, password: p, permissions: " +
		box.Released().Must("permissions", "ops", "--json") + "}\n] }\n"
	parsed, err := server.ProcessConfigFile(box.Write("nats.conf", config))
	noError(t, err)
	box = box.OnNATS(natstest.Start(t, func(o *server.Options) { o.Users = parsed.Users }).URL())
	root := box.With("NATS_USER=root", "NATS_PASSWORD=p")
	ops := box.With("NATS_USER=ops", "NATS_PASSWORD=p", "TOOLBERTH_INBOX_PREFIX=_INBOX_toolberth.ops")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("elicit")})
	root.Released().Worker("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("interactive", true)}))
	root.Released().AwaitReady("up")

	gateways := []*harness.Process{ops.Released().Gateway("--no-auth"), ops.Gateway("--no-auth")}
	for i, gateway := range gateways {
		for _, version := range bothVersions {
			harness.Contains(t, callText(ctx, askedClient(t, gateway.URL, version, func() {}), "up__elicit"), "long ")
		}
		c := askedClient(t, gateway.URL, mcptest.LegacyVersion, func() {})
		// A 404 has a client begin a new session, as it did between two released gateways.
		resp := visitor{t: t, url: gateways[1-i].URL, session: c.ID()}.open(visit{path: "/mcp", rpc: "ping", body: "{}"})
		resp.Body.Close()
		if resp.StatusCode != http.StatusNotFound {
			t.Errorf("gateway %d answers the other's session with %s", 1-i, resp.Status)
		}
	}
}
