//go:build upgrade

package integration_test

import (
	"net/http"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeServesASignInFromAReleasedWorkerButNotAtAReleasedGateway(t *testing.T) {
	t.Parallel()
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Released().Worker("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
	box.Released().AwaitReady("up")
	released, token := box.Released().Gateway(), box.NewToken("alice")
	alice := signIn(t, box.Gateway().URL, token)
	alice.awaitTools("up__echo")
	harness.Contains(t, alice.call("up__echo", `{"n":"ran"}`), `"n":"ran"`)

	for text, want := range map[string]int{token: http.StatusOK, alice.token: http.StatusUnauthorized, alice.refreshToken: http.StatusUnauthorized} {
		if status, body := (visitor{t: t, url: released.URL, token: text}).try(visit{method: http.MethodGet, path: "/ui/api/me"}); status != want {
			t.Errorf("the released gateway answers %s with %d %s", text, status, body)
		}
	}
	box.Released().Must("token", "revoke", "alice")
	alice.awaitRefusal()
}
