package integration_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// savedFleet is a serve that has one of everything that people make.
type savedFleet struct {
	*harness.Box
	serve          *harness.Process
	up             *mcptest.Server
	alice, revoked string
}

func startSavedFleet(t *testing.T) savedFleet {
	// The first tool does not compress, and so takes several chunks under a small max_payload.
	var noise strings.Builder
	for range 1200 {
		noise.WriteString(rand.Text())
	}
	large := fmt.Sprintf(`{"name":"large","description":%q,"inputSchema":{"type":"object"}}`, noise.String())
	f := savedFleet{Box: harness.New(t), up: mcptest.Start(t, mcptest.Options{Tools: []string{large, mcptest.Tool("echo")}})}
	f.up.SetToolsFor("Bearer of-alice", mcptest.Tool("own"))
	f.serve = f.Serve()
	f.Must("apply", f.Config("servers.json", harness.Servers{
		"plain": harness.HTTP(f.up), "held": harness.HTTP(f.up).With("drift", "hold"), "each": harness.HTTP(f.up).With("sharing", "caller"),
	}))
	f.AwaitReady("plain", "held", "each")
	f.up.SetTools(large, mcptest.Tool("echo"), mcptest.Tool("unapproved"))
	f.Must("refresh", "--all")
	f.With("SECRET=Bearer of-alice").Must("credential", "set", "each", "--caller", "alice", "--header", "Authorization=env:SECRET")
	f.alice, f.revoked = f.NewToken("alice"), f.NewToken("mallory")
	f.Must("token", "revoke", "mallory")
	return f
}

// check requires a box's fleet to be as the saved one was.
func (f savedFleet) check(t *testing.T, box *harness.Box) {
	t.Helper()
	if status := box.AwaitReady("plain", "held", "each"); len(status) != 3 || status["held"].Tools != 2 || status["plain"].Tools != 3 {
		t.Errorf("status = %+v", status)
	}
	harness.Contains(t, box.Must("diff", "held"), "unapproved")
	harness.Contains(t, box.Must("diff", "plain", "1", "2"), "unapproved")
	box.Must("call", "each", "own", "--token", f.alice)
	box.Expect(1, harness.Args("call plain echo --token", f.revoked))
}

func TestAFlippedBitAfterAKillRevivesNothing(t *testing.T) {
	t.Parallel()
	f := startSavedFleet(t)
	f.serve.Kill()
	for _, bucket := range []string{"state", "catalog"} {
		path := filepath.Join(f.Data, "jetstream", "$G", "streams", "KV_toolberth_"+bucket, "msgs", "1.blk")
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if bucket == "state" {
			data[len(data)-20] ^= 1 // in the revocation
		} else {
			data = data[:100]
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	serve := f.Serve()
	serve.AwaitLog("restored from the second copy", `server \"held\"`)
	serve.AwaitLog("restored from the second copy", "token ")
	f.check(t, f.Box)
	if revision := f.Status()["plain"].Revision; revision != 2 {
		t.Errorf("the catalog of revision 2 is now revision %d", revision)
	}
}

func TestRestoreTakesARunningFleetBack(t *testing.T) {
	t.Parallel()
	f := startSavedFleet(t)
	leaked := f.NewToken("leaked")
	f.Expect(0, harness.Args("backup saved"), "3 servers, 4 tokens and 1 stored secret")
	path := filepath.Join(f.Home, "saved")
	data, err := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Fatal(info, err)
	}
	_, key := f.Fleet()
	harness.Lacks(t, string(data), key, "of-alice", f.alice)

	f.Must("token", "revoke", "leaked")
	later := f.NewToken("later")
	f.Must("approve", "held", "--yes")
	f.Must("credential", "remove", "each", "--caller", "alice")
	f.Must("add", "extra", f.up.URL())
	f.Must("remove", "plain")
	watcher := f.Client(client.Options{})

	f.Write("cut", string(data[:len(data)-1]))
	f.Expect(1, harness.Args("restore cut"), "was cut", "nothing was changed")
	f.Expect(1, harness.Args("restore servers.json"), "not a file that toolberth wrote")
	f.Expect(1, harness.Args("restore", filepath.Join(f.Data, "toolberth.copy")), "not a backup")
	changes := []string{
		"remove server default extra", "replace server default held", "add server default plain",
		"add credential default each for alice", "keep revoked token", "remove token",
	}
	f.Expect(0, harness.Args("restore saved --dry-run"), changes...)
	f.AwaitReady("extra")
	f.Expect(0, harness.Args("restore saved"), changes...)

	f.check(t, f.Box)
	for _, token := range []string{leaked, later} {
		f.Expect(1, harness.Args("call plain echo --token", token))
	}
	harness.Eventually(t, func() error {
		held, _ := watcher.Snapshot().Server("held")
		if _, extra := watcher.Snapshot().Server("extra"); extra || held.Status().Revision != 3 || len(held.Catalog().Tools) != 2 {
			return fmt.Errorf("the watcher has %+v", held.Status())
		}
		return nil
	})
	harness.Contains(t, f.Must("audit", "--no-follow"), "backup", "restore")
}

func TestABackupMovesToAnOutsideNATSAndBack(t *testing.T) {
	t.Parallel()
	f := startSavedFleet(t)
	_, key := f.Fleet()
	f.Must("backup", "first")
	f.serve.Stop()

	url := natstest.Start(t, natstest.MaxPayload(16<<10)).URL()
	outside := f.With("NATS_URL="+url, "TOOLBERTH_NAMESPACE=other")
	outside.With("TOOLBERTH_KEY="+harness.NewKey()).Expect(1, harness.Args("restore first"), "wrong fleet key", "--key-file")
	outside.Must("restore", "first")
	outside.Worker()
	f.check(t, outside)
	outside.Must("backup", "second")

	fresh := f.With("TOOLBERTH_DATA="+filepath.Join(f.Home, "new"), "TOOLBERTH_KEY="+key)
	fresh.Serve()
	harness.Lacks(t, fresh.Must("restore", "second"), "remove")
	f.check(t, fresh)
}

func TestOpsPermissionsAllowBackupAndRestore(t *testing.T) {
	t.Parallel()
	f := startConfined(t)
	f.ops.Must("backup", "saved")
	f.ops.NewToken("later")
	f.ops.Must("remove", "each")
	r := f.ops.Expect(0, harness.Args("restore saved"), "add server acme each", "remove token")
	harness.Lacks(t, r.Stderr, "iolation")
	f.ops.AwaitReady("up", "each")
}
