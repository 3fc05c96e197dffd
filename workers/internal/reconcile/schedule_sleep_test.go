package reconcile

import (
	"slices"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

func onUseRecord() *events.Record {
	r := &events.Record{State: events.Ready, Catalog: &events.Manifest{Tools: 1}}
	r.Placement = map[string]string{"needs=start": "a-newer-worker"}
	return r
}

func TestOnlyACallOrAPersonWakesASleepingServer(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*facts)
		want action
	}{
		"nothing":             {func(*facts) {}, wait},
		"a late notification": {func(f *facts) { f.notified = 1 }, wait},
		"a retry's job":       {func(f *facts) { f.record.Retry = &events.Retry{Attempt: 1, Queued: true} }, wait},
		"a refused call":      {func(f *facts) { f.use.Busy = true }, wait},
		"a new owner":         {func(f *facts) { f.record.Asleep = false }, sleep},
		"a call":              {func(f *facts) { f.wanted = true }, connect},
		"a refresh":           {func(f *facts) { f.record.Refresh.Asked++ }, connect},
		"a reconnect":         {func(f *facts) { f.record.Reconnect.Asked++ }, connect},
		"a change":            {func(f *facts) { f.record.State = events.Pending }, connect},
		"a lost catalog":      {func(f *facts) { f.record.Catalog = nil }, connect},
		"start: always":       {func(f *facts) { f.record.Placement = nil }, connect},
	} {
		f := facts{now: epoch, record: onUseRecord(), idle: time.Minute}
		f.record.Asleep = true
		c.edit(&f)
		if got, due := new(schedule).next(f); got != c.want || got == wait && !due.Equal(never) {
			t.Errorf("after %s the action is %v, due at %v; want %v and no timer", name, got, due, c.want)
		}
	}
}

func TestWhenAConnectedServerGoesToSleep(t *testing.T) {
	const idle = 5 * time.Minute
	for name, c := range map[string]struct {
		edit func(*schedule, *facts)
		want time.Duration
	}{
		"only listed":           {func(*schedule, *facts) {}, 2 * time.Second},
		"called before it rose": {func(_ *schedule, f *facts) { f.use.Last = epoch.Add(-time.Hour) }, 2 * time.Second},
		"called":                {func(_ *schedule, f *facts) { f.use.Last = epoch.Add(time.Second) }, idle + time.Second},
		"changed after a second": {func(s *schedule, _ *facts) {
			s.listed(epoch.Add(time.Second), defaults, listingOf(1, 0), true, 0)
		}, 3 * time.Second},
		"without tools":    {func(_ *schedule, f *facts) { f.record.Catalog.Tools = 0 }, 30 * time.Second},
		"with fewer tools": {func(s *schedule, _ *facts) { s.expected = 2 }, 30 * time.Second},
		"a short idle":     {func(_ *schedule, f *facts) { f.idle = time.Second }, time.Second},
	} {
		var s schedule
		s.listed(epoch, defaults, listingOf(0, 0), true, 0)
		f := facts{now: epoch, record: onUseRecord(), connected: true, idle: idle}
		c.edit(&s, &f)
		for act := wait; act != sleep && f.now.Before(epoch.Add(time.Hour)); {
			act, f.now = s.next(f)
			if act == refresh { // polls go on, and do not keep it awake
				s.listed(f.now, defaults, listingOf(0, 0), false, 0)
			}
		}
		if got := f.now.Sub(epoch); got != c.want {
			t.Errorf("%s: it sleeps after %v, want %v", name, got, c.want)
		}
	}
}

func TestAServerDoesNotSleepUnderARequestOrARefresh(t *testing.T) {
	for name, edit := range map[string]func(*facts){
		"a request":        func(f *facts) { f.use = owned.Use{Busy: true} },
		"a refresh":        func(f *facts) { f.record.Refresh.Asked++ },
		"a staged refresh": func(f *facts) { f.staged = true },
	} {
		var s schedule
		s.listed(epoch, defaults, listingOf(0, 0), true, 0)
		f := facts{now: epoch.Add(time.Hour), record: onUseRecord(), connected: true, idle: time.Minute}
		edit(&f)
		if got, _ := s.next(f); got == sleep {
			t.Errorf("it sleeps under %s", name)
		}
	}
}

func TestCallsTryABrokenServerOnceASecondOrAsItAsks(t *testing.T) {
	for retryAfter, want := range map[time.Duration]time.Duration{0: time.Second, time.Minute: time.Minute} {
		var s schedule
		s.failed(epoch, defaults, events.CauseExited, retryAfter)
		s.awaitCall(epoch)
		f := facts{now: epoch, record: onUseRecord(), wanted: true}
		f.record.Asleep = true
		if act, due := s.next(f); act != wait || due.Sub(epoch) != want || !s.nextTry.Equal(due) {
			t.Errorf("with Retry-After %v the action is %v after %v, want a wait of %v", retryAfter, act, due.Sub(epoch), want)
		}
	}
}

func TestAServerThatNeverListedIsTriedEverMoreRarely(t *testing.T) {
	var s schedule
	var got []time.Duration
	for range 9 {
		s.failed(epoch, defaults, events.CauseExited, 0)
		s.slowDown(epoch, defaults)
		got = append(got, s.nextTry.Sub(epoch)/time.Second)
	}
	if want := []time.Duration{0, 1, 4, 16, 64, 256, 1024, 3600, 3600}; !slices.Equal(got, want) {
		t.Errorf("the waits are %d seconds, want %d", got, want)
	}
}
