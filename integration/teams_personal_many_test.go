package integration_test

import (
	"fmt"
	"log/slog"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestTwoHundredPeopleUseOneHTTPServerEachAsThemselves(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	up := withWhoami(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("whoami"), Stateless: true}))
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("credentials", "personal")}))
	box.AwaitReady("up")
	s, key := openStore(t, box)
	tokens := map[string]string{}
	for i := range 200 {
		caller := &access.Caller{Name: fmt.Sprint("person-", i), Tenant: "default", Role: access.Call}
		_, token, err := access.Create(ctx, s, key, access.Token{Caller: caller.Name, Tenant: caller.Tenant, Role: caller.Role})
		noError(t, err)
		noError(t, admin.NewAccounts(caller, s, key, nil, slog.Default()).SaveKeys(ctx, "up", func(string) string { return caller.Name }))
		tokens[caller.Name] = token
	}
	agent := box.Client(client.Options{})
	var people errgroup.Group
	for name, token := range tokens {
		people.Go(func() error {
			call := client.ToolCall("whoami", nil)
			call.Caller.Token = token
			result, err := agent.Do(ctx, "up", call)
			if got := gjson.GetBytes(result.JSON, "content.0.text").Str; err == nil && got != "Bearer "+name {
				err = fmt.Errorf("%s arrived as %q", name, got)
			}
			return err
		})
	}
	noError(t, people.Wait())
}
