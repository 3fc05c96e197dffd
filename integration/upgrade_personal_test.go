//go:build upgrade

package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeNeverLendsThePersonalServersSharedCredential(t *testing.T) {
	t.Parallel()
	today := harness.New(t).OnNATS(natstest.Start(t).URL())
	released, s := today.Released(), withWhoami(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("whoami")}))
	released.Worker()
	entry := harness.HTTP(s).With("credentials", "personal").With("headers", map[string]string{"Authorization": "Key shared"})
	today.Must("apply", today.Config("mcp.json", harness.Servers{"s": entry}))
	harness.Contains(t, today.Must("status", "s"), "needs a newer worker")
	today.Worker()
	today.AwaitReady("s")

	for range 8 { // its requests to open go to either worker
		if got := released.Run("call", "s", "whoami"); got.Code == 0 {
			t.Fatalf("the released command's call ran: %+v", got)
		}
	}
	if n := s.Requests("tools/call"); n > 0 {
		t.Fatalf("%d calls reached the server", n)
	}
	today.With("OWN=Key own").Must("credential", "set", "s", "--caller", "bus", "--header", "Authorization=env:OWN")
	for range 3 {
		harness.Contains(t, today.Must("call", "s", "whoami"), "Key own")
	}
}
