package secondcopy_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolberth/toolberth/internal/store"
)

func TestTheLossOfWritesToTasksIsToldAndNoted(t *testing.T) {
	t.Parallel()
	s := mustStart(t, t.TempDir(), true)
	block := filepath.Join(s.dir, "jetstream/$G/streams", s.Tasks.Stream(), "msgs/1.blk")
	var first int
	for _, key := range []string{"task.a", "task.b"} {
		first = size(t, block)
		must(t, store.Retry(s.ctx, func() error { return s.Tasks.Put(s.ctx, key, []byte("sealed")) }))
	}
	for _, cut := range []bool{false, true} {
		s.stop()
		if cut {
			must(t, os.Truncate(block, int64(first)))
		}
		s = mustStart(t, s.dir, true)
		if lost, err := s.Tasks.LastLoss(s.ctx); err != nil || lost.IsZero() == cut {
			t.Errorf("cut: %t; the last loss is %v, %v", cut, lost, err)
		}
	}
	contains(t, s.warnings.String(), "has lost messages", s.Tasks.Stream())
}
