//go:build upgrade

package integration_test

import (
	"net/http"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeLetsNoReleasedProcessTakeATokenWithAToolSet(t *testing.T) {
	t.Parallel()
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Released().Worker()
	box.Must("apply", toolsetConfig(box, up, `{"review": {"db": ["*"]}}`))
	box.Released().AwaitReady("db", "wiki")
	token, gateway := box.NewToken("alice", "--toolset", "review"), box.Gateway()

	if status, body := (visitor{t: t, url: box.Released().Gateway().URL, token: token}).try(visit{method: http.MethodGet, path: "/ui/api/me"}); status != http.StatusUnauthorized {
		t.Errorf("the released gateway answers %d %s", status, body)
	}
	for _, v := range []visitor{{t: t, url: gateway.URL, token: token}, signIn(t, gateway.URL, token).visitor} {
		v.awaitTools("db__echo")
		harness.Contains(t, v.call("db__echo", "{}"), "failed: ", "denied")
	}
	// The gateway enforces a set that the client picked, and the worker ignores the client's name.
	openStdio(t, box.Command("stdio", "--toolset", "review", "--name", "codex"), mcptest.LegacyVersion, "db__echo")
}
