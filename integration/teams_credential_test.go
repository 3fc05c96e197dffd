package integration_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

// openStore returns a box's store and key, for a test to play a damaged disk or a later version.
func openStore(t *testing.T, box *harness.Box) (*store.Store, *seal.Key) {
	t.Helper()
	_, text := box.Fleet()
	key, keyErr := seal.Parse(text)
	s, err := store.New(box.Connect(), "")
	noError(t, errors.Join(keyErr, err))
	return s, key
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestACallerWhoseCredentialCannotBeUsedNeverRunsOnTheSharedOne(t *testing.T) {
	t.Parallel()
	box, ctx, authority := harness.New(t), patiently(t), oauthtest.Start(t, oauthtest.Options{})
	up := mcptest.New(mcptest.Options{Tools: mcptest.Tools("echo"), Stateless: true})
	protected, sharedKeyWorks := authority.Protect(up), atomic.Bool{}
	sharedKeyWorks.Store(true)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("Authorization"), "Key ") && sharedKeyWorks.Load() {
			up.ServeHTTP(w, r)
		} else {
			protected.ServeHTTP(w, r)
		}
	})
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	entry := harness.Entry{"type": "http", "url": web.URL + "/mcp", "sharing": "caller", "headers": map[string]string{"Authorization": "Key shared"}}
	serve := box.Serve()
	box.Must("apply", box.Config("mcp.json", harness.Servers{"up": entry}))
	box.AwaitReady("up")
	s, key := openStore(t, box)
	stored, err := s.Records.Read(ctx, events.KeyOf("default", "up"))
	noError(t, err)
	r, agent := stored.Record, box.Client(client.Options{})

	set := func(caller string) {
		if got := box.Feed("Key "+caller, "credential", "set", "up", "--caller", caller, "--header", "Authorization"); got.Code != 0 {
			t.Fatalf("credential set: %+v", got)
		}
	}
	login := func(caller string) {
		sharedKeyWorks.Store(false) // a login starts from the server's challenge
		defer sharedKeyWorks.Store(true)
		p := box.Start("login", "up", "--caller", caller, "--no-browser")
		noError(t, oauthtest.Browse(p.AwaitLog(authority.URL)))
		p.Output()
	}
	remove := func(caller string) { box.Must("credential", "remove", "up", "--caller", caller) }
	credential := func(caller string) registry.Secret { return registry.CallerCredential(s, key, r, caller) }
	grant := func(caller, url string) registry.Secret { return registry.Grant(s, key, r, caller, url) }
	url, junk := web.URL+"/mcp", []byte("junk")

	for _, c := range []struct {
		caller string
		give   func(string)
		harm   func() error
		why    string
		repair func(string)
	}{
		{"damaged", set, func() error { return s.State.Put(ctx, credential("damaged").Key(), junk) }, "cannot be unsealed", set},
		{"relogin", set, func() error { return s.State.Put(ctx, credential("relogin").Key(), junk) }, "cannot be unsealed", login},
		{"missing", set, func() error { return s.State.Purge(ctx, credential("missing").Key()) }, "missing", remove},
		{"newer", set, func() error { return credential("newer").Write(ctx, []byte(`{"v":2}`)) }, "newer toolberth", set},
		{"grant", login, func() error { return s.State.Put(ctx, grant("grant", url).Key(), junk) }, "login cannot be unsealed", login},
		{"moved", login, func() error { return grant("moved", url+"/old").Write(ctx, []byte(`{"v":1,"id":"a"}`)) }, "URL", set},
	} {
		req := client.ToolCall("echo", nil)
		req.Caller.Token = box.NewToken(c.caller)
		c.give(c.caller)
		noError(t, c.harm())
		before := up.Counts().Executions
		harness.Eventually(t, func() error { // until the agent has heard of the credential
			if server, _ := agent.Snapshot().Server("up"); server.Record().Callers[c.caller] == "" {
				return errors.New("the record has no mark")
			}
			return nil
		})
		_, err := agent.Do(ctx, "up", req)
		if refusal, ok := errors.AsType[*events.Error](err); !ok || !refusal.NotRun() {
			t.Fatalf("%s: got %v, want a refusal", c.caller, err)
		}
		harness.Contains(t, err.Error(), c.why, "toolberth credential set")
		harness.Contains(t, visitor{t: t, url: serve.URL, token: req.Caller.Token}.call("up__echo", "{}"), "failed", c.why)
		if ran := up.Counts().Executions - before; ran != 0 {
			t.Errorf("%s: %d refused calls ran", c.caller, ran)
		}

		c.repair(c.caller)
		shared := up.CountsFor("Key shared").Executions
		harness.Eventually(t, func() error { _, err := agent.Do(ctx, "up", req); return err })
		if onShared := up.CountsFor("Key shared").Executions > shared; onShared != (c.caller == "missing") {
			t.Errorf("%s: after the repair, the call ran on the shared account: %v", c.caller, onShared)
		}
	}

	// An instance reads its grant again whenever it connects, long after it was made.
	for _, harm := range []func(string) error{
		func(name string) error { return s.State.Put(ctx, name, junk) },
		func(name string) error { return s.State.Purge(ctx, name) },
	} {
		for caller, wantNone := range map[string]bool{"grant": false, "": true} {
			noError(t, harm(grant(caller, url).Key()))
			if got, _, err := grant(caller, url).Read(ctx); err != nil || (got == nil) != wantNone {
				t.Errorf("the lost grant of caller %q reads as %#v, %v", caller, got, err)
			}
		}
	}
}
