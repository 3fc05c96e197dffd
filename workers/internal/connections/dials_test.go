package connections

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestDialsAreBoundedPerHostAndPerWorkerAndHungOnesYield(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDialLimiter(3, 2)
		var releases []func() bool
		waited := func(host string, wasSlow bool) time.Duration {
			began := time.Now()
			release, err := d.acquire(context.Background(), host, wasSlow)
			if err != nil {
				t.Fatal(err)
			}
			releases = append(releases, release)
			return time.Since(began)
		}
		for i, step := range []struct {
			host string
			slow bool
			want time.Duration
		}{
			{"a", false, 0}, {"a", false, 0},
			{"a", true, 0}, {"a", true, 0}, // those known to hang have places of their own
			{"a", false, slowDial}, // the host is full until its dials count as hung
			{"b", false, 0}, {"c", false, 0},
			{"d", false, slowDial}, // and so is the worker
		} {
			if got := waited(step.host, step.slow); got != step.want {
				t.Fatalf("dial %d waited %v, want %v", i, got, step.want)
			}
		}
		synctest.Wait()
		if first, last := releases[0](), releases[7](); !first || last || len(d.hosts) != 0 {
			t.Fatalf("slow = %v and %v, with %d hosts remembered", first, last, len(d.hosts))
		}
	})
}
