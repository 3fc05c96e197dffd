package integration_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// awaitReplicas waits until `status --json` shows the one server with n replicas, all ready.
func awaitReplicas(t *testing.T, box *harness.Box, n int) (replicas client.Replicas) {
	t.Helper()
	harness.Eventually(t, func() error {
		var all []struct{ Replicas client.Replicas }
		box.JSON(&all, "status")
		if len(all) != 1 || all[0].Replicas.Ready != n || len(all[0].Replicas.Each) != n {
			return fmt.Errorf("the status is %+v, want %d replicas", all, n)
		}
		replicas = all[0].Replicas
		return nil
	})
	return replicas
}

func TestReplicasAreShownAndComeBackFromABackup(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	box := harness.New(t).OnNATS(nats.URL())
	first, second := box.Worker("--allow-stdio"), box.Worker("--allow-stdio")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Must("apply", box.Config("mcp.json", harness.Servers{"up": harness.Stdio(up).With("replicas", 3)}))
	awaitReplicas(t, box, 2)
	harness.Contains(t, box.Must("status"), "2 of 3 replicas ready", "the fleet has 2")
	harness.Contains(t, box.Must("status", "up"), first.WorkerID+" ready", second.WorkerID+" ready", "lists the catalog")
	harness.Lacks(t, box.Must("tools")+box.Must("status", "--json"), "replica-")

	box.Must("backup", "saved")
	old := up.Children()
	nats.Wipe()
	harness.Eventually(t, func() error {
		if r := box.Run("restore", "saved"); r.Code != 0 {
			return fmt.Errorf("%+v", r)
		}
		return nil
	})
	for _, child := range old {
		child.WaitExit(t)
	}
	awaitReplicas(t, box, 2)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 2 })
	harness.Contains(t, box.Must("call", "up", "echo", `{"id":"back"}`), "back")
}

func TestCheckNamesWhatIsWrongWithReplicas(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	for want, entry := range map[string]harness.Entry{
		"exclusive server runs once": {"replicas": 2, "exclusive": true},
		`with sharing "session"`:     {"replicas": "all", "sharing": "session"},
		`from 1 to 256, or "all"`:    {"replicas": 0},
		"must be a whole number":     {"replicas": 1.5},
		"replicas must be a whole":   {"replicas": "every"},
		"must be a single value":     {"replicas": []int{2}},
	} {
		r := box.Run("check", box.Config("mcp.json", harness.Servers{"up": entry.With("command", "go")}))
		if harness.Contains(t, r.Stdout+r.Stderr, want); r.Code == 0 {
			t.Errorf("check accepts %v", entry)
		}
	}
}

func TestReplicasShareOneLoginAndItsRotatingToken(t *testing.T) {
	t.Parallel()
	p := startProtected(t, 2*time.Second)
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	box.Worker()
	box.Worker()
	box.Must("apply", box.Config("mcp.json", harness.Servers{"up": p.entry.With("replicas", "all")}))
	box.Await("up", needsAuth)
	logIn(t, box, "up")
	awaitReplicas(t, box, 2)

	stop := keepCalling(t, box.Client(client.Options{}), p.Server)
	for range 2 {
		want := p.auth.Counts().Refreshes + 1
		p.auth.ExpireAccessTokens()
		harness.Eventually(t, func() error {
			if p.auth.Counts().Refreshes < want {
				return fmt.Errorf("the token is not being renewed: %+v", p.auth.Counts())
			}
			return nil
		})
		ran := p.Counts().Executions
		p.Wait(t, func(c mcptest.Counts) bool { return c.Executions > ran+30 })
	}
	stop()
	if c := p.auth.Counts(); c.Reuses != 0 || c.Logins != 1 {
		t.Errorf("want no refresh token used twice, and no second login: %+v", c)
	}
	awaitReplicas(t, box, 2)
}
