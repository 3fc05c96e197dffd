//go:build unix

package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
)

func TestAClientDoesNotGetTheVariablesOfTheOneThatStartedServe(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), startTelling(t)
	saveServers(box, harness.Servers{"s": withArgs(harness.Stdio(up), "--db=${DB_URL}").With("inheritEnv", []string{"*"}).With("start", "on-use")})
	first := startAgent(t, box.With("DB_URL=production"), project(box, "a"))
	first.lists("s__roots", "s__where")
	harness.Contains(t, first.call("s__where"), "--db=production")
	for _, flags := range [][]string{nil, {"--name-length", "50"}} { // a bridge, and a gateway of its own
		got := startAgent(t, box, project(box, "b"), flags...).call("s__where")
		harness.Contains(t, got, "needs the variable DB_URL")
		harness.Lacks(t, got, "production")
	}
}

func TestAClientIsToldThatItsInstanceEndedWithItsServe(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), startTelling(t)
	saveServers(box, harness.Servers{"s": harness.Stdio(up).With("sharing", "session").With("inheritCwd", true).With("start", "on-use")})
	callers := []agent{startAgent(t, box, box.Home), startAgent(t, box, box.Home, "--name-length", "50")}
	newcomer := startAgent(t, box, box.Home)
	newcomer.lists("s__roots", "s__where")
	for _, a := range callers {
		harness.Lacks(t, a.call("s__where"), "restarted")
	}
	box.Must("service", "stop")
	for _, a := range callers {
		harness.Contains(t, a.call("s__where"), `"PID"`, "restarted")
		harness.Lacks(t, a.call("s__where"), "restarted")
	}
	first := newcomer.call("s__where")
	harness.Contains(t, first, `"PID"`)
	harness.Lacks(t, first, "restarted")
}

func TestStatusShowsAnAdminTheInstancesAndTheirOutput(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), startTelling(t)
	saveServers(box, harness.Servers{"s": harness.Stdio(up).With("sharing", "project").With("inheritEnv", []string{"*"}).With("start", "on-use")})
	box.Must("service", "start")
	a := startAgent(t, box.With("MY_API_KEY=key-of-the-client"), project(box, "a"))
	a.lists("s__roots", "s__where")
	childOf(t, up, a.where("s__where").PID).Stderr("no index for key-of-the-client\n")
	harness.Eventually(t, func() error {
		if out := box.Must("status", "s"); !strings.Contains(out, "no index for [secret]") {
			return fmt.Errorf("status says\n%s", out)
		}
		return nil
	})
	harness.Contains(t, box.Must("status"), "1 instance running")
	var reports []struct{ Activity events.Activity }
	box.JSON(&reports, "status")
	if len(reports) != 1 || reports[0].Activity.Instances != 1 || reports[0].Activity.Stderr != "" {
		t.Errorf("the status of all is %+v", reports)
	}
	seen, err := box.Client(client.Options{Token: box.NewToken("ann")}).Activity(fleettest.Context(t), "s", client.Caller{})
	noError(t, err)
	harness.Lacks(t, fmt.Sprint(seen), "no index")
}
