package reconcile

import (
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/workers/internal/hosts"
)

func TestAServerWaitsForItsHostUnlessSomeoneAsks(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		edit func(*facts)
		want action
	}{
		"nothing":                 {func(*facts) {}, wait},
		"nothing, for a day":      {func(f *facts) { f.now = now.Add(24 * time.Hour) }, wait},
		"a call":                  {func(f *facts) { f.wanted = true }, connect},
		"a refresh":               {func(f *facts) { f.record.Refresh.Asked++ }, connect},
		"a reconnect":             {func(f *facts) { f.record.Reconnect.Asked++ }, connect},
		"its turn":                {func(f *facts) { f.host = hosts.Recalled }, connect},
		"its turn but no job yet": {func(f *facts) { f.host, f.record.Retry.Queued = hosts.Recalled, false }, wait},
	} {
		s := schedule{attempt: 9, nextTry: now.Add(time.Minute)}
		f := facts{now: now, host: hosts.Waiting, record: &events.Record{Retry: &events.Retry{NextTry: s.nextTry, Queued: true}}}
		c.edit(&f)
		if got, due := s.next(f); got != c.want || got == wait && f.host == hosts.Waiting && due.Before(never) {
			t.Errorf("with %s: action %d at %v, want %d", name, got, due, c.want)
		}
	}
}
