package integration_test

import (
	"fmt"
	"net/http"
	"os/user"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAuditSaysWhoDidWhat(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "error", "fail")})
	serve := box.Serve()
	follower := box.Start("audit", "--json")
	file := box.Config("mcp.json", harness.Servers{
		"up":   harness.HTTP(up).With("drift", "hold"),
		"loud": harness.HTTP(up).With("auditPayloads", true).With("sharing", "caller"),
	})
	box.Must("apply", file)
	box.Must("apply", file)
	box.Must("apply", "--tenant", "other", box.Config("other.json", harness.Servers{"theirs": harness.HTTP(up)}))
	box.AwaitReady("up", "loud")
	alice := visitor{t: t, url: serve.URL, token: box.NewToken("alice", "--role", "admin")}
	reader := visitor{t: t, url: serve.URL, token: box.NewToken("reader", "--role", "read")}
	alice.awaitTools("loud__echo", "loud__error", "loud__fail", "up__echo", "up__error", "up__fail")
	_, key := box.Fleet()
	ops := box.Client(client.Options{Key: key, Actor: "robot"})

	for _, tool := range []string{"echo", "error", "fail"} {
		alice.call("up__"+tool, `{"private":"WHISPER"}`)
	}
	alice.call("loud__echo", `{"public":"SHOUT"}`)
	reader.call("up__echo", `{"private":"WHISPER"}`)
	if _, err := ops.Call(ctx, "up", "nothing", nil); err == nil {
		t.Error("an unknown tool ran")
	}
	up.SetTools(mcptest.Tool("new"))
	digest := awaitHeld(t, ops, "", "new")
	for _, act := range []string{"approve?server=up&digest=" + digest, "refresh?server=up"} {
		if status, body := alice.try(visit{method: http.MethodPost, path: "/ui/api/" + act}); status != http.StatusOK {
			t.Fatalf("%s: %s", act, body)
		}
	}
	if _, err := ops.Reconnect(ctx, "up"); err != nil {
		t.Fatal(err)
	}
	box.Feed("WHISPER", "credential", "set", "loud", "--caller", "alice", "--header", "X-Key")
	box.Must("token", "revoke", "alice")
	if err := ops.Remove(ctx, "up"); err != nil {
		t.Fatal(err)
	}

	me, err := user.Current()
	if err != nil {
		t.Skip("the user has no name to look for")
	}
	id := func(token string) string { return strings.Split(token, "_")[1] }
	want := []string{
		"local token-create  " + id(box.Token()) + " for admin ok",
		me.Username + " apply up added ok",
		me.Username + " apply loud added ok",
		me.Username + " token-create  " + id(alice.token) + " for alice ok",
		me.Username + " token-create  " + id(reader.token) + " for reader ok",
		"alice tools/call up echo ok",
		"alice tools/call up error tool-error",
		"alice tools/call up fail server-error",
		"alice tools/call loud echo ok",
		"reader tools/call  up__echo denied",
		"bus tools/call up nothing unknown-tool",
		"alice approve up " + digest + " ok",
		"alice refresh up  ok",
		"robot reconnect up  ok",
		me.Username + " credential-set loud alice ok",
		me.Username + " token-revoke  " + id(alice.token) + " for alice ok",
		"robot remove up  ok",
	}
	slices.Sort(want)
	harness.Eventually(t, func() error {
		var got []string
		for line := range strings.Lines(follower.Stdout()) {
			r := gjson.Parse(line)
			got = append(got, fmt.Sprintf("%s %s %s %s %s", r.Get("caller"), r.Get("act"), r.Get("server"), r.Get("name"), r.Get("outcome")))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the stream has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		return nil
	})
	if loud := gjson.Parse(follower.AwaitStdout("SHOUT")); loud.Get("arguments.public").Str != "SHOUT" || !loud.Get("result.content").Exists() ||
		loud.Get("duration").Str == "" || loud.Get("worker").Str != serve.WorkerID || loud.Get("time").Time().IsZero() {
		t.Errorf("the record with payloads is %s", loud.Raw)
	}
	follower.Stop()
	noneInStore(t, box, "WHISPER", alice.token)

	for args, lines := range map[string]int{
		"":                               len(want),
		"--all-tenants":                  len(want) + 1,
		"--tenant other":                 1,
		"--caller alice --act tools/*":   4,
		"--server up --failed":           3,
		"--name err* --name fail":        2,
		"--outcome denied --since 1h":    1,
		"--since 2200-01-01":             0,
		"--caller nobody --act approve*": 0,
	} {
		if out := box.Must(append([]string{"audit", "--no-follow", "--json"}, strings.Fields(args)...)...); strings.Count(out, "\n") != lines {
			t.Errorf("audit %s: want %d records, got\n%s", args, lines, out)
		}
	}
	if out := box.Must("audit", "--no-follow", "--server", "loud", "--act", "tools/call"); !strings.Contains(out, "loud echo") || !strings.Contains(out, `arguments {"public":"SHOUT"}`) {
		t.Errorf("for people: %s", out)
	}
}
