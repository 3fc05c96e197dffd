package integration_test

import (
	"encoding/base64"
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
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func keyIDOf(t *testing.T, text string) string {
	t.Helper()
	key, err := seal.Parse(text)
	noError(t, err)
	return key.ID()
}

// noneUnder requires a backup or a second copy, with all that it has ever had added, to lack a key's values.
func noneUnder(t *testing.T, path, key string) {
	t.Helper()
	contents, err := archive.Read(path)
	noError(t, err)
	data, err := os.ReadFile(path)
	noError(t, err)
	parsed, _ := seal.Parse(key)
	if strings.Contains(string(data), string(parsed.Seal(nil)[:5])) {
		t.Errorf("%s has a value under the old key", path)
	}
	for name, e := range contents[archive.Record] {
		if r, _ := store.DecodeRecord(name, e.Value); r != nil && seal.Under(r.Spec) == parsed.ID() {
			t.Errorf("%s has the spec of %s under the old key", path, name)
		}
	}
}

// blocksUnder counts the values under a key in NATS's files that still have their nonces.
func blocksUnder(t *testing.T, dir, key string) (n int) {
	t.Helper()
	parsed, _ := seal.Parse(key)
	header := parsed.Seal(nil)[:5]
	paths, _ := filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", "*", "msgs", "*.blk"))
	for _, path := range paths {
		data, _ := os.ReadFile(path) // NATS may have removed it since
		for mark, blank := range map[string]string{string(header): "\x00", base64.StdEncoding.EncodeToString(header)[:6]: "A"} {
			for _, rest := range strings.Split(string(data), mark)[1:] {
				if strings.Trim(rest[2:12], blank) != "" {
					n++
				}
			}
		}
	}
	return n
}

// postMCP sends a legacy request, and returns the session's ID and the answer.
func postMCP(t *testing.T, gateway *harness.Process, token, session, method, params string) (id, answer string) {
	t.Helper()
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, gateway.URL+"/mcp", strings.NewReader(body))
	noError(t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if session != "" {
		req.Header.Set("Mcp-Session-Id", session)
	}
	resp, err := http.DefaultClient.Do(req)
	noError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	noError(t, err)
	return resp.Header.Get("Mcp-Session-Id"), string(text)
}

func TestARotationUnderLoadFailsNoCallAndKeepsEveryLogin(t *testing.T) {
	t.Parallel()
	p := startProtected(t, 2*time.Second)
	each := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	old, next := harness.NewKey(), harness.NewKey()
	box := harness.New(t).With("NATS_URL="+natstest.Start(t).URL(), "TOOLBERTH_KEY="+old)
	box.Worker()
	gateway := box.Gateway()
	box.Must("apply", box.Config("mcp.json", harness.Servers{"up": p.entry, "each": harness.HTTP(each).With("sharing", "caller")}))
	box.Await("up", needsAuth)
	logIn(t, box, "up")
	box.AwaitReady("each")
	token := box.NewToken("alice")
	box.With("SECRET=of-alice").Must("credential", "set", "each", "--caller", "alice", "--header", "X-Key=env:SECRET")
	session, _ := postMCP(t, gateway, token, "", "initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	call := func(at *harness.Process) {
		t.Helper()
		for _, tool := range []string{"up__echo", "each__echo"} {
			_, answer := postMCP(t, at, token, session, "tools/call", `{"name":"`+tool+`","arguments":{"say":"hello"}}`)
			harness.Contains(t, answer, "hello")
		}
	}
	call(gateway)
	connected := func() int { return p.Counts().Connections + each.Counts().Connections }
	connections := connected()

	box.Write("new.key", next+"\r\n")
	box.Expect(1, harness.Args("key rotate --yes"), "--new-key-file")
	box.Expect(1, harness.Args("key rotate --new-key-file new.key"), "nothing was changed", "--yes")
	stop := keepCalling(t, box.Client(client.Options{}), p.Server)
	rotation := box.Start("key", "rotate", "--yes", "--new-key-file", "new.key")
	harness.Eventually(t, func() error {
		call(gateway)
		if len(rotation.Logged("Earlier backups")) == 0 {
			return fmt.Errorf("the rotation has not ended: %s", rotation.Log())
		}
		return nil
	})
	call(gateway)
	stop()
	if c := p.auth.Counts(); c.Reuses != 0 || c.Logins != 1 || connected() != connections {
		t.Errorf("want the one login, and %d connections, not %d: %+v", connections, connected(), c)
	}

	box.Expect(1, harness.Args("token list"), "the key was rotated")
	box.Expect(1, harness.Args("worker"), "the key was rotated")
	box = box.With("TOOLBERTH_KEY=" + next)
	box.Expect(0, harness.Args("key rotate --yes --new-key-file new.key"), "was not changed again")
	box.Must("reconnect", "up")
	call(box.Gateway())
	harness.Contains(t, box.Must("audit", "--no-follow", "--act", "key-rotate"), keyIDOf(t, next)+" ok")
}

func TestARotationOfADataFolderOutlivesAKillAndKeepsItsBackups(t *testing.T) {
	t.Parallel()
	f := startSavedFleet(t)
	_, old := f.Fleet()
	first := f.Token()
	f.Must("backup", "before")

	cut := f.Start("key", "rotate", "--yes")
	cut.AwaitLog("Resealing")
	f.Expect(1, harness.Args("key rotate --yes"), "is running")
	cut.Kill()
	f.serve.Kill()
	f.serve = f.Serve()
	f.check(t, f.Box)
	f.Expect(0, harness.Args("key rotate --yes"), "fleet.key")
	_, key := f.Fleet()
	if key == old || len(seal.Split(key)) != 1 {
		t.Fatalf("the folder has %d keys, and the old one: %v", len(seal.Split(key)), key == old)
	}
	noneUnder(t, filepath.Join(f.Data, "toolberth.copy"), old)
	f.check(t, f.Box)
	if n := blocksUnder(t, f.Data, old); n == 0 {
		t.Error("the scan finds none of the messages that NATS has replaced")
	}
	f.serve.Stop()
	f.serve = f.Serve()
	if n := blocksUnder(t, f.Data, old); n != 0 {
		t.Errorf("after a restart, NATS's files have %d values under the old key", n)
	}
	harness.Lacks(t, f.serve.Log(), "WARN")
	f.check(t, f.Box)
	f.With("TOOLBERTH_KEY="+old).Expect(1, harness.Args("token list"), "the key was rotated")

	// A backup from before comes back under the new key.
	f.Must("approve", "held", "--yes")
	f.Must("credential", "remove", "each", "--caller", "alice")
	f.Must("restore", "before")
	f.check(t, f.Box)
	f.Must("backup", "after")
	noneUnder(t, filepath.Join(f.Home, "after"), old)

	// One from after needs only the new key, and applying the same servers there changes nothing.
	elsewhere := harness.New(t).With("TOOLBERTH_KEY=" + key)
	serve := elsewhere.Serve()
	elsewhere.Must("restore", filepath.Join(f.Home, "after"))
	serve.Stop()
	elsewhere.Serve()
	f.check(t, elsewhere)
	harness.Contains(t, elsewhere.Must("apply", filepath.Join(f.Home, "servers.json")), "unchanged")

	// A wipe leaves the folder its key and its first token.
	f.serve.Stop()
	for _, name := range []string{"jetstream", "toolberth.copy"} {
		noError(t, os.RemoveAll(filepath.Join(f.Data, name)))
	}
	f.Serve()
	f.Must("restore", "after")
	f.check(t, f.Box)
	f.Must("call", "plain", "echo", "--token", first)
}

func TestARotationWorksUnderThePrintedPermissionsAndKeepsASignIn(t *testing.T) {
	t.Parallel()
	f := startConfined(t)
	gateway := f.ops.Gateway()
	alice := signIn(t, gateway.URL, f.ops.NewToken("alice"))
	alice.awaitTools("each__echo", "each__progress", "up__echo", "up__progress")
	f.ops.Must("call", "up", "echo", "--no-wait")

	rotation := f.ops.Expect(0, harness.Args("key rotate --yes --new-key-file", f.ops.Write("new.key", harness.NewKey())))
	harness.Contains(t, alice.call("each__echo", `{"n":"kept"}`), "kept")
	harness.Contains(t, alice.refresh().call("up__echo", `{"n":"refreshed"}`), "refreshed")
	harness.Lacks(t, strings.ToLower(rotation.Stderr+gateway.Log()+f.worker.Log()), "permissions violation")
}
