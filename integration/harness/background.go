package harness

import (
	"context"
	"testing"

	"github.com/toolberth/toolberth/internal/background"
)

// StopBackground has a data folder's background serve, if it has one then, stopped when
// the test ends. [New] does so for [Box.Data].
func StopBackground(tb testing.TB, dir string) {
	tb.Cleanup(func() {
		if background.Running(dir) {
			if err := background.Stop(context.Background(), dir); err != nil {
				tb.Error(err)
			}
		}
	})
}
