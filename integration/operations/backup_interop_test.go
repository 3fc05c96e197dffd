//go:build interop

package operations_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func natsCLI(t *testing.T, url string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "nats", append([]string{"--no-context", "--server", url}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("nats %q: %v\n%s", args, err, out)
	}
}

func TestInteropANATSBackupRestoresServersTokensAndApprovals(t *testing.T) {
	t.Parallel()
	first, second := natstest.Start(t), natstest.Start(t)
	old := harness.New(t).OnNATS(first.URL())
	serve := old.Serve()
	e := newEstate(t, old)
	backup := filepath.Join(t.TempDir(), "backup")
	natsCLI(t, first.URL(), "backup", "account", backup, "--force", "--no-consumers") // while the fleet runs
	serve.Kill()
	first.Stop()

	natsCLI(t, second.URL(), "backup", "restore", "account", backup)
	restored := old.With("NATS_URL=" + second.URL())
	e.expectIn(t, restored, restored.Serve())
}
