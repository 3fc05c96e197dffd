package operations_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// estate is what a backup has to keep: servers that no config file would bring
// back, a credential, tokens good and revoked, and changes approved and held.
type estate struct {
	guarded, drifting *mcptest.Server
	token, revoked    string
	servers           []string
}

func newEstate(t *testing.T, box *harness.Box) *estate {
	t.Helper()
	e := &estate{
		guarded:  mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}),
		drifting: mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("first")}),
	}
	e.guarded.RequireAuth("Bearer hunter2")
	box.Must("apply", box.Config("mcp.json", harness.Servers{
		"guarded":  harness.HTTP(e.guarded).With("headers", map[string]string{"Authorization": "Bearer hunter2"}),
		"drifting": harness.HTTP(e.drifting).With("drift", "hold"),
	}))
	box.AwaitReady("guarded", "drifting")
	e.drifting.SetTools(mcptest.Tools("first", "approved")...)
	box.Must("refresh", "drifting")
	box.Must("approve", "drifting", "--yes")
	e.drifting.SetTools(mcptest.Tools("first", "approved", "held")...)
	box.Must("refresh", "drifting")
	e.token, e.revoked = box.NewToken("alice"), box.NewToken("bob")
	box.Must("token", "revoke", "bob")
	e.servers = describe(box)
	return e
}

func describe(box *harness.Box) (servers []string) {
	all := box.AwaitReady("guarded", "drifting")
	for _, name := range []string{"guarded", "drifting"} {
		servers = append(servers, fmt.Sprintf("%s of %d: revision %d, %d tools", name, len(all), all[name].Revision, all[name].Tools))
	}
	return append(servers, box.Must("token", "list", "--json"), box.Must("history", "drifting", "--json"))
}

// expectIn checks a restored fleet.
func (e *estate) expectIn(t *testing.T, box *harness.Box, serve *harness.Process) {
	t.Helper()
	box.Must("refresh", "drifting") // a hold that was lost would let the new tool out here
	if diff := cmp.Diff(e.servers, describe(box)); diff != "" {
		t.Errorf("the restored fleet differs (-before +after):\n%s", diff)
	}
	awaitTool(t, serve, e.token, "drifting__approved")
	for _, tool := range []string{"guarded__echo", "drifting__approved", "drifting__held"} {
		request(t, serve, e.token, "tools/call", `{"name":"`+tool+`"}`)
	}
	ran := []int{e.guarded.Executions("echo"), e.drifting.Executions("approved"), e.drifting.Executions("held")}
	if !cmp.Equal(ran, []int{1, 1, 0}) {
		t.Errorf("the guarded, the approved and the held tool ran %v times, want 1, 1 and 0", ran)
	}
	if status, _ := fetch(t, serve.URL+"/mcp", e.revoked, "{}"); status != http.StatusUnauthorized {
		t.Errorf("the revoked token got %d", status)
	}
	if out := box.Must("diff", "drifting"); !strings.Contains(out, "held") {
		t.Errorf("the held change is not there to review: %s", out)
	}
	box.Must("approve", "drifting", "--yes")
	awaitTool(t, serve, e.token, "drifting__held")
}

func TestACopyOfTheDataFolderRestoresServersTokensAndApprovals(t *testing.T) {
	t.Parallel()
	old, restored := harness.New(t), harness.New(t)
	serve := old.Serve()
	e := newEstate(t, old)
	serve.Stop()
	if err := os.CopyFS(restored.Data, os.DirFS(old.Data)); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(old.Data); err != nil {
		t.Fatal(err)
	}
	e.expectIn(t, restored, restored.Serve())
}
