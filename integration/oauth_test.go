package integration_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

// protected is an MCP server that takes only an authorization server's live tokens.
type protected struct {
	*mcptest.Server
	auth  *oauthtest.Server
	entry harness.Entry
}

func startProtected(t *testing.T, lifetime time.Duration) protected {
	t.Helper()
	p := protected{
		Server: mcptest.New(mcptest.Options{Tools: mcptest.Tools("echo")}),
		auth:   oauthtest.Start(t, oauthtest.Options{TokenLifetime: lifetime}),
	}
	web := httptest.NewServer(p.auth.Protect(p.Server))
	t.Cleanup(web.Close)
	// The wait covers a busy machine's time to notice a killed owner.
	p.entry = harness.Entry{"url": web.URL + "/mcp", "connectionWait": "50s"}
	return p
}

func clientCredentials(secret string) map[string]string {
	return map[string]string{"grant": "client_credentials", "clientId": oauthtest.ClientID, "clientSecret": secret}
}

// logIn is a person who runs toolberth login, and opens the address that it prints.
func logIn(t *testing.T, box *harness.Box, name string) {
	t.Helper()
	login := box.Start("login", name, "--no-browser")
	if err := oauthtest.Browse(login.AwaitLog("http://", "/authorize?")); err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, login.Output(), "it is ready")
}

func needsAuth(s harness.Status) bool { return s.State == events.NeedsAuth }

func TestCallsContinueThroughExpiryAndAChangeOfOwner(t *testing.T) {
	t.Parallel()
	for _, grant := range []string{"login", "client credentials"} {
		t.Run(grant, func(t *testing.T) {
			t.Parallel()
			p := startProtected(t, 2*time.Second)
			if grant != "login" {
				p.entry["oauth"] = clientCredentials(oauthtest.ClientSecret)
			}
			box := harness.New(t).OnNATS(natstest.Start(t).URL())
			workers := map[string]*harness.Process{}
			join := func() {
				w := box.Worker()
				workers[w.WorkerID] = w
			}
			join()
			box.Must("apply", box.Config("mcp.json", harness.Servers{"up": p.entry}))
			if grant == "login" {
				harness.Contains(t, box.Await("up", needsAuth).Error, "toolberth login up")
				logIn(t, box, "up")
			}
			first := box.AwaitReady("up")["up"].Owner

			stop := keepCalling(t, box.Client(client.Options{}), p.Server)
			renewals := func() int { return p.auth.Counts().Refreshes + p.auth.Counts().ClientCredentials }
			awaitRenewals := func(n int) {
				want := renewals() + n
				harness.Eventually(t, func() error {
					if renewals() < want {
						return fmt.Errorf("the tokens are not being renewed: %+v", p.auth.Counts())
					}
					return nil
				})
			}
			before := p.Counts().Connections
			if awaitRenewals(2); p.Counts().Connections != before {
				t.Errorf("a renewed token took the server from %d connections to %d", before, p.Counts().Connections)
			}
			join() // which may or may not move the server
			workers[first].Stop()
			p.auth.ExpireAccessTokens() // so the new owner has to use what the old one stored
			awaitRenewals(2)
			stop()

			if s := box.AwaitReady("up")["up"]; s.Owner == first {
				t.Errorf("the owner is still %s", first)
			}
			if c := p.auth.Counts(); c.Reuses != 0 || (c.Logins == 1) != (grant == "login") {
				t.Errorf("want no refresh token used twice, and no second login: %+v", c)
			}
			for _, w := range workers {
				harness.Lacks(t, w.Log(), "access-", "refresh-", oauthtest.ClientSecret)
			}
		})
	}
}

// keepCalling calls from several goroutines until stop. Each call must run once.
func keepCalling(t *testing.T, c *client.Client, s *mcptest.Server) (stop func()) {
	var callers sync.WaitGroup
	done := make(chan struct{})
	for caller := range 3 {
		callers.Go(func() {
			pace := time.NewTicker(20 * time.Millisecond)
			defer pace.Stop()
			for n := 0; ; n++ {
				id := fmt.Sprint(caller, "-", n)
				if _, err := c.Call(t.Context(), "up", "echo", []byte(`{"id":"`+id+`"}`)); err != nil || s.ExecutionsOf(id) != 1 {
					t.Errorf("call %s ran %d times: %v", id, s.ExecutionsOf(id), err)
					return
				}
				select {
				case <-done:
					return
				case <-pace.C:
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(done)
		callers.Wait()
	})
	t.Cleanup(stop)
	return stop
}

func TestARotatedTokenOutlivesAKilledOwner(t *testing.T) {
	t.Parallel()
	p := startProtected(t, time.Hour)
	box := harness.New(t)
	config := box.Config("mcp.json", harness.Servers{"up": p.entry})
	serve := box.Serve("--config", config)
	box.Await("up", needsAuth)
	logIn(t, box, "up")
	p.auth.ExpireAccessTokens()
	box.Must("call", "up", "echo")

	serve.Kill()
	p.auth.ExpireAccessTokens()
	box.Serve("--config", config)
	box.Must("call", "up", "echo")
	if c := p.auth.Counts(); c.Logins != 1 || c.Refreshes != 2 || c.Reuses != 0 {
		t.Errorf("want one login, and one refresh by each owner: %+v", c)
	}
	noneInStore(t, box, "access-", "refresh-")
}

func TestRefusedCredentialsNeedAuthAndCauseNoStorm(t *testing.T) {
	t.Parallel()
	revoked, wrong, static := startProtected(t, time.Hour), startProtected(t, time.Hour), startProtected(t, time.Hour)
	servers := map[string]protected{"revoked": revoked, "wrong": wrong, "static": static}
	box := harness.New(t)
	config := harness.Servers{
		"revoked": revoked.entry,
		"wrong":   wrong.entry.With("oauth", clientCredentials("a-wrong-secret")),
		"static":  static.entry.With("headers", map[string]string{"Authorization": "Bearer a-wrong-secret"}),
	}
	for _, entry := range config {
		entry["backoffMax"] = "1h" // so that no try falls due during the test
	}
	serve := box.Serve("--config", box.Config("mcp.json", config))
	box.Await("revoked", needsAuth)
	logIn(t, box, "revoked")
	revoked.auth.RevokeAll()
	box.Expect(1, harness.Args("call revoked echo"), "not run")

	c := box.Client(client.Options{})
	for name, p := range servers {
		status := box.Await(name, needsAuth)
		harness.Contains(t, status.Error, "toolberth login "+name)
		harness.Lacks(t, status.Error+serve.Log(), "a-wrong-secret", "refresh-")
		before := p.auth.Counts()
		for range 50 {
			if _, err := c.Call(t.Context(), name, "echo", nil); !errors.Is(err, events.Unavailable) || !strings.Contains(err.Error(), "toolberth login") {
				t.Fatalf("a call to %s gave %v", name, err)
			}
		}
		if after := p.auth.Counts(); after != before || after.TokenRequests > 2 || after.Refused > 8 || p.Counts().Executions != 0 {
			t.Errorf("%s was tried too often: %+v, and after the calls %+v", name, before, after)
		}
	}

	logIn(t, box, "revoked")
	box.Must("call", "revoked", "echo")
	config["wrong"]["oauth"] = clientCredentials(oauthtest.ClientSecret)
	box.Config("mcp.json", config)
	box.AwaitReady("wrong")
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	later := mcptest.Status(http.StatusTooManyRequests)
	later.Header.Set("Retry-After", "600")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box := harness.New(t)
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("connectionWait", "300ms")}))
	box.AwaitReady("up")
	c := box.Client(client.Options{})
	wantWait := func(what string) {
		t.Helper()
		_, err := c.Call(t.Context(), "up", "echo", nil)
		if failure, ok := errors.AsType[*events.Error](err); !ok || !failure.NotRun() || failure.RetryAfter.Std() < 8*time.Minute {
			t.Errorf("%s gave %#v; want it not run, with the server's wait", what, err)
		}
	}

	heal := up.Answer("tools/call", later)
	wantWait("a call that the server put off")
	heal()

	up.Answer("server/discover", later)
	up.Answer("initialize", later)
	up.DropSessions(http.StatusNotFound)
	status := box.Await("up", func(s harness.Status) bool { return s.Cause == events.CauseHTTP })
	if wait := time.Until(status.NextTry); wait < 8*time.Minute {
		t.Errorf("the next try is in %v", wait)
	}
	tries := func() int { return up.Requests("server/discover") + up.Requests("initialize") }
	before := tries()
	wantWait("a call during the wait") // which would otherwise bring the next try forward
	if tries() != before {
		t.Errorf("the server was tried %d more times", tries()-before)
	}
}
