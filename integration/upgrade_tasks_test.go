//go:build upgrade

package integration_test

import (
	"syscall"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeGivesAReleasedWorkerNoTaskAndLosesNone(t *testing.T) {
	t.Parallel()
	today := harness.New(t).OnNATS(natstest.Start(t).URL())
	released, s := today.Released(), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "block")})
	old := released.Worker()
	today.Must("apply", today.Config("mcp.json", harness.Servers{"up": harness.HTTP(s).With("concurrency", 1)}))
	today.AwaitReady("up")
	for _, line := range []string{"call up echo --no-wait", "tasks"} {
		today.Expect(1, harness.Args(line), "of a release that has no tasks")
	}

	worker := today.Worker("--drain", "1ms")
	old.Signal(syscall.SIGTERM)
	old.Wait()
	watch := released.Start("watch", "--after", "1")
	running := startTask(today, "block")
	s.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	queued := startTask(today, "echo", `{"id":"queued"}`)

	// The queued task waits out a time with only a released worker.
	worker.Signal(syscall.SIGTERM)
	worker.Wait()
	old = released.Worker()
	released.Must("call", "up", "echo")
	today.Worker()
	old.Signal(syscall.SIGTERM)
	today.Expect(1, harness.Args("tasks get --wait", running), "may have run")
	today.Expect(0, harness.Args("tasks get --wait", queued), "queued")
	if runs := s.ExecutionsOf("queued"); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
	watch.AwaitStdout("task.completed")
}
