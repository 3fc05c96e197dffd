//go:build upgrade

package integration_test

import (
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeRotatesNoKeyBesideAReleasedWorkerAndKeepsOneOutAfterwards(t *testing.T) {
	t.Parallel()
	box, next := harness.New(t).OnNATS(natstest.Start(t).URL()), harness.NewKey()
	rotate := harness.Args("key rotate --yes --new-key-file", box.Write("new.key", next))
	released := box.Released().Worker()
	box.Expect(1, rotate, released.WorkerID, "cannot take up a new key")
	box.Released().NewToken("alice")

	released.Stop()
	box.Must(rotate...)
	for _, command := range []string{"worker", "gateway --listen 127.0.0.1:0", "token list"} {
		box.With("TOOLBERTH_KEY="+next).Released().Expect(1, harness.Args(command), "upgrade")
	}
}
