package integration_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/store"
)

func TestPrintedPermissionsLetAWorkerDropEventsAndAnAgentNoticeIt(t *testing.T) {
	t.Parallel()
	f, ctx := startConfined(t), patiently(t)
	f.worker.Stop()
	worker := f.ops.With("NATS_USER=worker", "TOOLBERTH_INBOX_PREFIX=_INBOX_toolberth.worker").Worker("--keep-removed", "1ms")
	all, _ := f.connect("root", "_INBOX")
	root, err := store.New(all, "")
	noError(t, err)
	nc, violations := f.connect("agent", agentInbox)
	agent, err := store.New(nc, "")
	noError(t, err)
	var at store.Message
	harness.Eventually(t, func() error {
		if at, err = root.Events.Last(ctx, "acme.each.*"); at.Seq == 0 {
			return fmt.Errorf("there is no event yet (%w)", err)
		}
		return nil
	})

	f.ops.Must("remove", "up")
	harness.Eventually(t, func() error {
		keys, err := root.KeysWithEvents(ctx)
		if slices.Contains(keys, events.KeyOf("acme", "up")) || !slices.Contains(keys, events.KeyOf("other", "up")) {
			return fmt.Errorf("%q have events (%w)", keys, err)
		}
		return nil
	})
	if resumes, err := agent.CanResume(ctx, "acme", at.Seq); resumes || err != nil || len(violations) > 0 {
		t.Errorf("from before the removal: resumes %v, %v, with %d violations", resumes, err, len(violations))
	}
	harness.Lacks(t, worker.Log(), "ermissions")
}
