package reconcile

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/upstream"
)

var (
	defaults = new(events.Spec).EffectiveLimits()
	epoch    = time.Unix(1_000_000, 0)
)

func seeded(t *testing.T) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "20260728"); err != nil {
			t.Fatal(err)
		}
	}
}

func listingOf(version int, covers uint64) listing {
	tool := events.Definition{Name: "t", JSON: events.Raw(fmt.Sprintf(`{"name":"t","v":%d}`, version))}
	return listing{Listing: upstream.Listing{Catalog: &events.Catalog{Tools: []events.Definition{tool}}}, covers: covers}
}

func TestReconnectsStartAtOnceAndDoubleUpToTheCap(t *testing.T) {
	if d := reconnectDelay(1, defaults); d != 0 {
		t.Fatalf("first delay = %v", d)
	}
	for attempt, want := 2, 250*time.Millisecond; attempt < 200; attempt, want = attempt+1, min(2*want, 30*time.Second) {
		if d := reconnectDelay(attempt, defaults); d < want*8/10 || d > min(want*12/10+1, 30*time.Second) {
			t.Fatalf("delay %d = %v, want about %v", attempt, d, want)
		}
	}
}

func TestTheBackoffStartsOverOnlyAfterASpellOfReadiness(t *testing.T) {
	var s schedule
	for i, up := range []time.Duration{time.Second, 9 * time.Second, 10 * time.Second} {
		s.listed(epoch, defaults, listingOf(0, 0), true, 0)
		if s.failed(epoch.Add(up), defaults, events.CauseExited, 0); s.attempt != []int{1, 2, 1}[i] {
			t.Fatalf("attempt = %d after %v of ready", s.attempt, up)
		}
	}
}

func TestAReconnectWaitsForItsJobAndCallsBringItForwardOnceASecond(t *testing.T) {
	s := schedule{attempt: 20}
	s.failed(epoch, defaults, events.CauseUnreachable, 0)
	r := &events.Record{Retry: &events.Retry{NextTry: s.nextTry}}
	due := func(f facts) time.Duration {
		f.record = r
		_, at := s.next(f)
		return at.Sub(epoch)
	}
	backoff := s.nextTry.Sub(epoch)
	if got := due(facts{now: epoch}); got != backoff+jobTimeout {
		t.Fatalf("with no job it is due after %v", got)
	}
	if r.Retry.Queued = true; due(facts{now: epoch}) != backoff {
		t.Fatal("the job did not keep to the backoff")
	}
	if first, second := due(facts{now: epoch, wanted: true}), due(facts{now: epoch, wanted: true}); first != 0 || second != time.Second {
		t.Fatalf("calls made it due after %v and %v", first, second)
	}
	if s.failed(epoch, defaults, events.CauseHTTP, 2*time.Minute); due(facts{now: epoch, wanted: true}) != 2*time.Minute {
		t.Fatal("a call cut Retry-After short")
	}
}

func TestPollIntervals(t *testing.T) {
	for name, c := range map[string]struct {
		streaming, empty bool
		ttl, want        time.Duration
	}{
		"no stream": {want: time.Minute},
		"stream":    {streaming: true, want: 5 * time.Minute},
		"empty":     {streaming: true, empty: true, want: time.Minute},
		"ttl":       {streaming: true, ttl: 20 * time.Second, want: 20 * time.Second},
		"short ttl": {ttl: time.Millisecond, want: 10 * time.Second},
		"long ttl":  {ttl: time.Hour, want: time.Minute},
	} {
		got := listingOf(0, 0)
		if got.streaming, got.TTL = c.streaming, c.ttl; c.empty {
			got.Catalog.Tools = nil
		}
		var s schedule
		if s.listed(epoch, defaults, got, true, 0); s.pollAt.Sub(epoch) != c.want {
			t.Errorf("%s: %v, want %v", name, s.pollAt.Sub(epoch), c.want)
		}
	}
}

func TestAServerThatNotifiesForNothingIsSlowedDown(t *testing.T) {
	var s schedule
	s.listed(epoch, defaults, listingOf(0, 0), true, 0)
	listings, notified := 0, uint64(0)
	for now := epoch; now.Before(epoch.Add(time.Minute)); now = now.Add(time.Millisecond) {
		notified++
		if act, _ := s.next(facts{now: now, record: &events.Record{}, notified: notified}); act == refresh {
			listings++
			s.listed(now, defaults, listingOf(0, notified), false, 0)
		}
	}
	if listings < 12 || listings > 20 {
		t.Fatalf("%d listings for %d notifications in a minute", listings, notified)
	}
}

func TestAnOverlappedListingIsReadOnceMoreUnderTheSameDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		versions []int // what each read finds
		overlaps int   // how many of the reads a notification overlaps
		want     error
	}{
		"not overlapped":        {[]int{1}, 0, nil},
		"overlapped once":       {[]int{1, 2}, 1, nil},
		"twice, and the same":   {[]int{1, 1}, 2, nil},
		"twice, and it differs": {[]int{1, 2}, 2, errChurning},
	} {
		var notified uint64
		var deadlines []time.Time
		got, err := listStable(t.Context(), time.Hour, func(ctx context.Context) (listing, error) {
			deadline, _ := ctx.Deadline()
			got := listingOf(c.versions[min(len(deadlines), len(c.versions)-1)], notified)
			if deadlines = append(deadlines, deadline); len(deadlines) <= c.overlaps {
				notified++
			}
			return got, nil
		}, func() uint64 { return notified })
		last := len(c.versions) - 1
		if !errors.Is(err, c.want) || len(deadlines) != len(c.versions) || got.Catalog.Digest() != listingOf(c.versions[last], 0).Catalog.Digest() {
			t.Errorf("%s: %v after %d reads, with %+v", name, err, len(deadlines), got.Catalog.Tools)
		} else if deadlines[0].IsZero() || !deadlines[0].Equal(deadlines[last]) {
			t.Errorf("%s: the deadlines were %v", name, deadlines)
		}
	}
}

// TestTheRefreshRulesHold drives the schedule and listStable against a server that
// changes, notifies and fails at random, between listings and during them.
func TestTheRefreshRulesHold(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		var s schedule
		var notified uint64
		var cooledAt time.Time
		now, record := epoch, &events.Record{}
		version, published, calm := 0, -1, false
		intact := map[int]bool{} // versions that were read whole

		list := func(context.Context) (listing, error) {
			got, event := listingOf(version, notified), "nothing"
			if !calm {
				event = rapid.SampledFrom([]string{"nothing", "nothing", "change", "notify", "fail"}).Draw(t, "during")
			}
			switch event {
			case "fail":
				return got, errors.New("failed")
			case "change":
				version++
				notified++
			case "notify":
				notified++
			}
			intact[version] = intact[version] || event != "change"
			return got, nil
		}
		step := func() time.Time {
			act, due := s.next(facts{now: now, record: record, notified: notified})
			if act == wait {
				if record.Refresh.Pending() || !due.After(now) {
					t.Fatalf("waiting until %v at %v, with %+v", due, now, record.Refresh)
				}
				return due
			}
			if act == refresh && !record.Refresh.Pending() && now.Before(cooledAt.Add(defaults.Cooldown.Std())) && notified > s.covered {
				t.Fatalf("a notification was served %v into the cooldown", now.Sub(cooledAt))
			}
			record.Refresh.Done = record.Refresh.Asked
			got, err := listing{}, error(nil)
			if act == connect {
				got, err = list(t.Context())
			} else if got, err = listStable(t.Context(), time.Hour, list, func() uint64 { return notified }); err != nil {
				s.coolDown(now, defaults)
				cooledAt = now
			}
			var read int
			switch {
			case errors.Is(err, errChurning):
			case err != nil:
				s.failed(now, defaults, events.CauseListing, 0)
				record.Retry = &events.Retry{NextTry: s.nextTry, Queued: true}
			default:
				_, _ = fmt.Sscanf(string(got.Catalog.Tools[0].JSON), `{"name":"t","v":%d}`, &read)
				if read < published || act == refresh && !intact[read] {
					t.Fatalf("published version %d after %d; intact: %v", read, published, intact)
				}
				s.listed(now, defaults, got, read != published, 0)
				published, record.Retry = read, nil
			}
			return now
		}
		t.Repeat(map[string]func(*rapid.T){
			"step":   func(*rapid.T) { step() },
			"change": func(*rapid.T) { version, notified = version+1, notified+1 },
			"notify": func(*rapid.T) { notified++ },
			"ask":    func(*rapid.T) { record.Refresh.Asked++ },
			"wait": func(t *rapid.T) {
				now = now.Add(time.Duration(rapid.IntRange(1, 7000).Draw(t, "ms")) * time.Millisecond)
			},
		})

		// Once the server calms down, no change waits for a poll.
		calm = true
		limit := now.Add(defaults.BackoffMax.Std() + defaults.Cooldown.Std())
		for !s.ready || published != version {
			if now = step(); now.After(limit) {
				t.Fatalf("version %d was not published; %d is", version, published)
			}
		}
	})
}

func TestPollsThatATTLSetsAreJitteredToo(t *testing.T) {
	for _, ttl := range []time.Duration{time.Millisecond, 20 * time.Second} {
		got := listingOf(0, 0)
		got.TTL = ttl
		var a, b schedule
		a.listed(epoch, defaults, got, true, 0)
		b.listed(epoch, defaults, got, true, 0.99)
		if a.pollAt.Equal(b.pollAt) || b.pollAt.Sub(epoch) < minPoll {
			t.Errorf("a TTL of %v is polled after %v and %v", ttl, a.pollAt.Sub(epoch), b.pollAt.Sub(epoch))
		}
	}
}

func TestLostToolsAreLookedForEverLessOften(t *testing.T) {
	for name, c := range map[string]struct {
		connected     bool
		before, after int
		want          time.Duration
	}{
		"all went":                      {true, 3, 0, time.Second},
		"some went with the connection": {false, 3, 1, time.Second},
		"the server took one away":      {true, 3, 2, time.Minute},
		"there never were any":          {false, 0, 0, time.Minute},
	} {
		s := schedule{ready: c.connected}
		list := func(now time.Time, before, after int) time.Duration {
			s.noteTools(now, before, after)
			s.listed(now, defaults, listingOf(0, 0), before != after, 0)
			return s.pollAt.Sub(now)
		}
		if got := list(epoch, c.before, c.after); got != c.want {
			t.Errorf("%s: listed again after %v, want %v", name, got, c.want)
		}
		listings := 0
		for list(s.pollAt, c.after, c.after) < time.Minute {
			listings++
		}
		if list(epoch, c.before, c.after); listings > 15 || list(s.pollAt, c.after, c.before) != time.Minute {
			t.Errorf("%s: %d listings before it calmed down, and %+v once they were back", name, listings, s)
		}
	}
}

func TestAServerThatChangesAfterEveryListingGetsABurstAndThenOneInTwoSeconds(t *testing.T) {
	var s schedule
	s.listed(epoch, defaults, listingOf(0, 0), true, 0)
	listings, inFirstSecond := 0, 0
	now := epoch
	for ; now.Before(epoch.Add(time.Minute)); now = now.Add(10 * time.Millisecond) {
		if act, _ := s.next(facts{now: now, record: &events.Record{}, notified: s.covered + 1}); act == refresh {
			listings++
			s.listed(now, defaults, listingOf(listings, s.covered+1), true, 0)
		}
		if now.Equal(epoch.Add(time.Second)) {
			inFirstSecond = listings
		}
	}
	if inFirstSecond != 20 || listings != 49 || !s.slowedUntil.After(now) {
		t.Fatalf("%d listings in a second and %d in a minute; slowed until %v", inFirstSecond, listings, s.slowedUntil)
	}
	calm := now.Add(time.Minute)
	if s.listed(calm, defaults, listingOf(0, s.covered+1), true, 0); s.quietUntil.After(calm) || s.slowedUntil.After(calm) {
		t.Fatalf("after a quiet minute it is still slowed: %+v", s)
	}
}

func TestCallsOfLostToolsListAtMostOnceASecondThoughTheListChurns(t *testing.T) {
	var s schedule
	s.listed(epoch, defaults, listingOf(0, 0), true, 0)
	now := epoch.Add(10 * time.Second)
	s.coolDown(now, defaults)
	if act, due := s.next(facts{now: now, record: &events.Record{}, missed: true}); act != wait || due.Sub(now) != time.Second {
		t.Fatalf("action %d is due after %v", act, due.Sub(now))
	}
}
