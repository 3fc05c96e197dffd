package integration_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

// startOpen starts a server that wants a token only for calls of the tool "mine". Only
// the challenge to such a call says where its metadata is.
func startOpen(t *testing.T) harness.Entry {
	t.Helper()
	up := mcptest.New(mcptest.Options{Tools: mcptest.Tools("free", "mine")})
	protected := oauthtest.Start(t, oauthtest.Options{}).Protect(up)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		switch {
		case r.URL.Path == "/metadata":
			r.URL.Path = "/.well-known/oauth-protected-resource"
			protected.ServeHTTP(w, r)
		case r.URL.Path != "/mcp":
			http.NotFound(w, r)
		case !bytes.Contains(body, []byte(`"mine"`)):
			up.ServeHTTP(w, r)
		case r.Header.Get("Authorization") == "":
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="http://`+r.Host+`/metadata"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			protected.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(web.Close)
	return harness.Entry{"url": web.URL + "/mcp"}
}

func TestAServerThatRefusesOnlyCallsNeedsAuthAndKeepsItsOpenTools(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	config := box.Config("mcp.json", harness.Servers{"up": startOpen(t)})
	serve := box.Serve("--config", config)
	box.AwaitReady("up")
	box.Expect(1, harness.Args("call up mine"), "not run", "`toolberth login up`")
	harness.Contains(t, box.Await("up", needsAuth).Error, "refused a call", "`toolberth login up`")

	box.Must("call", "up", "free")
	box.Must("refresh", "up")
	harness.Contains(t, box.Must("tools"), "free", "mine")
	harness.Contains(t, box.Must("status"), "needs-auth")
	owner := box.Await("up", needsAuth).Owner
	serve.Stop()
	box.Serve("--config", config)
	box.Await("up", func(s harness.Status) bool { return needsAuth(s) && s.Owner != owner && !s.Stale })

	logIn(t, box, "up")
	box.AwaitReady("up")
	box.Must("call", "up", "mine")
}

func TestAdviceToLogInNeverLendsAnAccountToOtherCallers(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"closed":  startProtected(t, time.Hour).entry.With("sharing", "caller"),
		"open":    startOpen(t).With("sharing", "caller"),
		"session": startOpen(t).With("sharing", "session"),
	}))
	box.AwaitReady("open", "session")
	box.Await("closed", needsAuth)
	bob, carol := visitor{t: t, url: serve.URL, token: box.NewToken("bob")}, visitor{t: t, url: serve.URL, token: box.NewToken("carol")}
	agent := box.Client(client.Options{})
	call := func(v visitor, server, tool string) error {
		req := client.ToolCall(tool, nil)
		req.Caller.Token = v.token
		_, err := agent.Do(patiently(t), server, req)
		return err
	}
	refusal := func(v visitor, server, tool string) string {
		t.Helper()
		err := call(v, server, tool)
		if !errors.Is(err, events.Unavailable) {
			t.Fatalf("a call to %s gave %v", server, err)
		}
		return err.Error()
	}
	advises := func(text, command string) {
		t.Helper()
		if !strings.Contains(text, command) || strings.Count(text, "toolberth login") != strings.Count(text, "toolberth login --caller") {
			t.Errorf("want %q, and no login without --caller, in:\n%s", command, text)
		}
	}
	advises(box.Must("status", "closed"), "toolberth login --caller CALLER closed")
	advises(serve.Log(), "toolberth login --caller CALLER closed")
	advises(box.Feed("", "call", "closed", "echo").Stderr, "toolberth login --caller ")
	harness.Contains(t, refusal(bob, "session", "mine"), "`toolberth login session`")

	for server, tool := range map[string]string{"closed": "echo", "open": "mine"} {
		advises(bob.call(server+"__"+tool, "{}"), "toolberth login --caller bob "+server)
		advises(refusal(bob, server, tool), "toolberth login --caller bob "+server)
		login := box.Start("login", "--caller", "bob", server, "--no-browser")
		address := login.AwaitLog("http://", "/authorize?")
		harness.Contains(t, login.Log(), `will serve only the caller "bob"`)
		noError(t, oauthtest.Browse(address))
		harness.Contains(t, login.Output(), "Logged bob in to "+server)
		harness.Eventually(t, func() error { return call(bob, server, tool) })
		advises(refusal(carol, server, tool), "toolberth login --caller carol "+server)
	}

	login := box.Start("login", "closed", "--no-browser")
	address := login.AwaitLog("http://", "/authorize?")
	harness.Contains(t, login.Log(), "will serve every caller who has no credential of their own", "--caller CALLER closed")
	noError(t, oauthtest.Browse(address))
	out := login.Output()
	harness.Contains(t, out, "Logged in to closed")
	harness.Lacks(t, out, "every caller") // which it has said before the login, when there was time to stop
}
