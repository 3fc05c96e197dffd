package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestAByteLimitRefusesWritesAndNeverDropsAKey(t *testing.T) {
	t.Parallel()
	ctx, s := patient(t), provisioned(t, natstest.Start(t).Connect())
	limit := func(size int64) error {
		s.MaxBytes = size
		_, err := s.Provision(ctx, "key", 1, nil)
		return err
	}
	must(t, limit(2*LeastMaxBytes))
	var total int64
	for stream := range s.JetStream.ListStreams(ctx).Info() {
		if stream.Config.MaxBytes <= 0 {
			t.Errorf("%s has no limit", stream.Config.Name)
		}
		total += stream.Config.MaxBytes
	}
	if total > s.MaxBytes || total < s.MaxBytes*99/100 {
		t.Errorf("the limits add up to %d of %d", total, s.MaxBytes)
	}

	write := func(key int) error {
		_, err := s.State.Update(ctx, fmt.Sprint("k", key), nil, func([]byte) ([]byte, error) { return make([]byte, 256<<10), nil })
		return err
	}
	written := 0
	for ; write(written) == nil; written++ {
		if written > 128 {
			t.Fatal("the bucket has no limit")
		}
	}
	if err := write(written); ctx.Err() != nil || !strings.Contains(err.Error(), "--max-store") {
		t.Errorf("a write past the limit: %v", err)
	}
	if err := limit(LeastMaxBytes); err == nil || !strings.Contains(err.Error(), "holds") {
		t.Errorf("a limit below what is stored: %v", err)
	}
	must(t, limit(4*LeastMaxBytes))
	must(t, write(written))
	if keys, err := s.State.Keys(ctx, "*"); err != nil || len(keys) != written+2 { // and the fleet's own
		t.Errorf("%d keys were written, and the bucket has %q, %v", written+1, keys, err)
	}
}
