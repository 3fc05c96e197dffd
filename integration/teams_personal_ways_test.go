package integration_test

import (
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

func TestAChildThatExitsWithoutAKeyIsReadyForThoseWhoHaveOne(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the child is a shell script")
	}
	box, up := harness.New(t), withWhoami(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("whoami")}))
	entry := harness.Stdio(up).With("personalKeys", []string{"NOTES_KEY"}).With("start", "on-use")
	script := box.Write("wants-key.sh", `test "$NOTES_KEY" = right && exec "$@"`)
	entry = entry.With("command", "sh").With("args", append([]string{script, entry["command"].(string)}, entry["args"].([]string)...))
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": entry}))
	box.AwaitReady("up")
	alice, bob := signedInPerson(t, serve.URL, box.NewToken("alice")), visitor{t: t, url: serve.URL, token: box.NewToken("bob")}

	alice.connect(alice.link("up__connect_account"), "key", "key:NOTES_KEY", "wrong")
	alice.awaitTools("up__connect_account")
	alice.connect(alice.link("up__connect_account"), "key", "key:NOTES_KEY", "right")
	harness.Contains(t, alice.call("up__whoami", "{}"), "NOTES_KEY=right")
	bob.awaitTools("up__connect_account") // and nothing of hers
	box.Must("refresh", "up")
	harness.Contains(t, box.Must("status"), "ready", "personal accounts", "or is broken: ")
}

func TestAPersonalLoginGoesOnWithoutARefusedResource(t *testing.T) {
	t.Parallel()
	box, servers := harness.New(t), harness.Servers{}
	for _, step := range []string{"authorize", "authorization_code"} {
		authority := oauthtest.Start(t, oauthtest.Options{Quirks: oauthtest.Quirks{RefusesResource: []string{step}, BurnsCode: true}})
		web := httptest.NewServer(authority.Protect(withWhoami(mcptest.New(mcptest.Options{Tools: mcptest.Tools("whoami"), Stateless: true}))))
		t.Cleanup(web.Close)
		servers[step] = harness.Entry{"url": web.URL + "/mcp", "credentials": "personal"}
	}
	serve := box.Serve("--config", box.Config("mcp.json", servers))
	box.AwaitReady("authorize", "authorization_code")
	alice := signedInPerson(t, serve.URL, box.NewToken("alice"))
	for name := range servers {
		alice.connect(alice.link(name+"__connect_account"), "login")
		harness.Contains(t, alice.call(name+"__whoami", "{}"), "Bearer ")
	}
}

func TestAPastedKeyDoesNotFollowItsServerToAnotherHost(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	moveOn := func() {
		up := withWhoami(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("whoami")}))
		box.Must("apply", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("credentials", "personal")}))
		box.AwaitReady("up")
	}
	alice := signedInPerson(t, serve.URL, box.NewToken("alice"))
	for _, key := range []string{"first", "second"} {
		moveOn()
		box.Expect(1, []string{"call", "up", "whoami", "--url", serve.URL, "--token", alice.token}, alice.link("up__whoami"))
		alice.connect(alice.link("up__whoami"), "key", "key:Authorization", key)
		harness.Contains(t, alice.call("up__whoami", "{}"), "Bearer "+key)
	}
}
