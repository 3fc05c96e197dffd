package integration_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestRevokingEndsStreamsAndCallsOnEveryGateway(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("block")})
	urls := []string{box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)})).URL, box.Gateway().URL}
	box.AwaitReady("up")
	token := box.NewToken("alice")
	bystander := visitor{t: t, url: urls[1], token: box.NewToken("bob")}.inSession()
	kept := bystander.open(visit{method: http.MethodGet, path: "/mcp"})
	defer kept.Body.Close()

	ended, open := make(chan error, 16), 0
	await := func(wait func() error) {
		open++
		go func() {
			err := errors.New("the request could not be made") // if wait ends the goroutine
			defer func() { ended <- err }()
			err = wait()
		}()
	}
	for _, url := range urls {
		alice := visitor{t: t, url: url, token: token}
		alice.awaitTools("up__block")
		for who, r := range map[*visitor]visit{
			new(alice.inSession()): {method: http.MethodGet, path: "/mcp"},
			new(alice):             {path: "/mcp", rpc: "subscriptions/listen", body: `{"notifications":{"toolsListChanged":true}}`, modern: true},
			new(alice):             {method: http.MethodGet, path: "/ui/api/live"},
		} {
			resp := who.open(r)
			if resp.StatusCode != http.StatusOK {
				t.Fatalf("%+v: %s", r, resp.Status)
			}
			await(func() error {
				_, err := io.Copy(io.Discard, resp.Body)
				return errors.Join(err, resp.Body.Close())
			})
		}
		await(func() error {
			if got := alice.call("up__block", "{}"); !strings.HasPrefix(got, "failed") {
				return fmt.Errorf("the call returned %s", got)
			}
			return nil
		})
	}
	c := box.Client(client.Options{Token: token})
	await(func() error {
		if _, err := c.Call(ctx, "up", "block", nil); err == nil || ctx.Err() != nil {
			return fmt.Errorf("the call on the bus ended with %w", err)
		}
		return nil
	})
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 3 })
	if len(ended) > 0 {
		t.Fatalf("a stream ended by itself: %v", <-ended)
	}

	began := time.Now()
	box.Must("token", "revoke", "alice")
	for range open {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
	t.Logf("%d streams and calls had ended %s after the command was started", open, time.Since(began))
	up.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 3 })

	up.SetTools(mcptest.Tool("new"))
	for heard, b := "", make([]byte, 256); !strings.Contains(heard, "list_changed"); {
		n, err := kept.Body.Read(b)
		if heard += string(b[:n]); err != nil {
			t.Fatalf("another caller's stream ended: %v", err)
		}
	}
}

func TestFirstTokenComesBackAfterAWipeButNotAfterRevoking(t *testing.T) {
	t.Parallel()
	store := natstest.Start(t)
	box := harness.New(t).OnNATS(store.URL())
	serve := box.Serve()
	first := box.Token()
	restart := func() int {
		if strings.Contains(serve.Log()+serve.Stdout(), first) {
			t.Error("the token was written to something that is no terminal")
		}
		serve.Kill()
		store.Wipe()
		serve = box.Serve()
		status, _ := visitor{t: t, url: serve.URL, token: first}.try(visit{path: "/mcp", rpc: "tools/list", body: "{}"})
		return status
	}
	if status := restart(); status != http.StatusOK {
		t.Errorf("after a wipe the token gets %d", status)
	}
	box.Must("token", "revoke", "admin")
	harness.Eventually(t, func() error {
		if box.Token() != "" {
			return errors.New("the file still has the token")
		}
		return nil
	})
	if status := restart(); status != http.StatusUnauthorized {
		t.Errorf("after revoking and a wipe the token gets %d", status)
	}
}

func TestTokenCommands(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Serve()
	type shown struct {
		ID, Caller, Tenant, Role, State, Rate, Token string
		Servers                                      []string
		Expires                                      time.Time
	}
	var made shown
	box.JSON(&made, "token", "create", "ci", "--tenant", "acme", "--role", "read", "--expires", "30d", "--server", "a*", "--server", "b,c", "--rate", "10/s")
	if days := time.Until(made.Expires).Hours() / 24; days < 29.9 || days > 30 || made.Role != "read" || made.Rate != "10/s" || len(made.Servers) != 2 || made.Token == "" {
		t.Errorf("made %+v", made)
	}
	for _, tc := range []struct {
		args string
		code int
		want string
	}{
		{"create bus", 2, "reserved"},
		{"create local", 2, "reserved"},
		{"create x --role root", 2, "read, call or admin"},
		{"create x --expires soon", 2, "--expires"},
		{"create x --expires 2001-01-01", 2, "not in the future"},
		{"create x --rate fast", 2, "10/s"},
		{"create", 2, "CALLER"},
		{"revoke nobody", 1, "token list"},
		{"revoke " + made.ID, 1, "--tenant acme"},
		{"revoke " + made.Token[:60], 1, "token list"},
		{"revoke --tenant acme " + made.ID, 0, "Revoked"},
		{"revoke --tenant acme " + made.Token, 0, "already"},
		{"list --tenant acme", 0, "revoked"},
	} {
		r := box.Run(append([]string{"token"}, strings.Fields(tc.args)...)...)
		if out := r.Stdout + r.Stderr; r.Code != tc.code || !strings.Contains(out, tc.want) || strings.Contains(out, made.Token[20:50]) {
			t.Errorf("token %s: %+v", tc.args, r)
		}
	}
	var own, all []shown
	box.JSON(&own, "token", "list")
	box.JSON(&all, "token", "list", "--all-tenants")
	if len(own) != 1 || own[0].Caller != "admin" || len(all) != 2 || all[1].State != "revoked" || all[1].Token != "" {
		t.Errorf("the tenant has %+v, of %+v", own, all)
	}
	if r := box.With("TOOLBERTH_KEY="+harness.NewKey()).Run("token", "create", "x"); r.Code != 1 || !strings.Contains(r.Stderr, "wrong fleet key") {
		t.Errorf("with another key: %+v", r)
	}
	noneInStore(t, box, made.Token)
}

// noneInStore checks that no file of the embedded store has any of the secrets.
func noneInStore(t *testing.T, box *harness.Box, secrets ...string) {
	t.Helper()
	blocks := 0
	err := filepath.WalkDir(box.Data, func(path string, _ os.DirEntry, err error) error {
		if filepath.Ext(path) == ".blk" {
			blocks++
			content, _ := os.ReadFile(path) // a block may go at any time
			for _, secret := range secrets {
				if strings.Contains(string(content), secret) {
					t.Errorf("%s has %q", path, secret)
				}
			}
		}
		return nil
	})
	if err != nil || blocks == 0 {
		t.Errorf("found %d blocks of the store: %v", blocks, err)
	}
}
