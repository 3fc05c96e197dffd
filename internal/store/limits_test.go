package store

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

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

func byteLimits(t *testing.T, s *Store) map[string]int64 {
	t.Helper()
	limits := map[string]int64{}
	for stream := range s.JetStream.ListStreams(patient(t)).Info() {
		limits[stream.Config.Name] = stream.Config.MaxBytes
	}
	return limits
}

func TestAStoreWithoutLimitsCanBeGivenAllOfItsAccount(t *testing.T) {
	t.Parallel()
	// The first has no room for tasks until the other streams give some back.
	for _, size := range []int64{1 << 30, 3 << 29} {
		s := provisioned(t, natstest.Start(t, func(o *server.Options) { o.JetStreamMaxStore = size }).Connect())
		s.MaxBytes = size
		_, err := s.Provision(patient(t), "key", 1, nil)
		must(t, err)
		limits := byteLimits(t, s)
		for _, name := range s.StreamNames() {
			if limits[name] <= 0 {
				t.Errorf("with %d bytes, %s has the limit %d", size, name, limits[name])
			}
		}
	}
}

func TestALimitThatIsRefusedChangesNoStream(t *testing.T) {
	t.Parallel()
	for _, full := range []func(*Store) Bucket{
		func(s *Store) Bucket { return s.State.Bucket },
		func(s *Store) Bucket { return s.Tasks.Bucket },
	} {
		ctx, s := patient(t), provisioned(t, natstest.Start(t).Connect())
		for key := range 8 {
			must(t, full(s).Put(ctx, fmt.Sprint("k", key), make([]byte, 512<<10)))
		}
		before := byteLimits(t, s)
		s.MaxBytes = LeastMaxBytes
		if _, err := s.Provision(ctx, "key", 1, nil); err == nil || !strings.Contains(err.Error(), full(s).Stream()) {
			t.Errorf("a limit below what %s holds: %v", full(s).Name, err)
		}
		if after := byteLimits(t, s); !maps.Equal(before, after) {
			t.Errorf("the limits went from %v to %v", before, after)
		}
	}
}
