package calls

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// line is a queue, and what became of the calls sent to it.
type line struct {
	queue
	limits queueLimits
	t      *testing.T

	mu      sync.Mutex
	ran     []string
	refused []string
	turns   []turn // of those that run, oldest first
}

func (l *line) call(caller string, alone bool, count int) {
	for range count {
		go func() {
			got, free := l.tryTake(caller, alone, l.limits)
			var err error
			if !free {
				got, err = l.take(l.t.Context(), caller, alone, l.limits)
			}
			l.mu.Lock()
			defer l.mu.Unlock()
			if err == nil {
				l.ran, l.turns = append(l.ran, caller), append(l.turns, got)
			} else if errors.Is(err, errQueueFull) {
				l.refused = append(l.refused, caller)
			}
		}()
		synctest.Wait()
	}
}

func (l *line) finishOldest(count int) {
	for range count {
		oldest := l.turns[0]
		l.turns = l.turns[1:]
		l.release(oldest)
		synctest.Wait()
	}
}

func (l *line) want(what string, got []string, want string) {
	l.t.Helper()
	if strings.Join(got, "") != want {
		l.t.Errorf("%s: %q, want %s", what, got, want)
	}
}

func TestCallersTakeTurnsAndAFullQueueRefusesTheOneWithTheMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{t: t, limits: queueLimits{concurrency: 1, waiting: 6}}
		l.call("a", false, 8)
		l.call("b", false, 2)
		l.call("c", false, 3)
		l.want("refused", l.refused, "aaaaac")
		l.finishOldest(7)
		if order := strings.Join(l.ran, ""); order != "abcabca" && order != "acbacba" {
			t.Errorf("they ran as %s", order)
		}
		if len(l.callers) != 0 || l.length() != 0 || l.running != 0 {
			t.Errorf("left over: %v", l.callers)
		}
	})
}

func TestAFreePlaceGoesToTheCallerWithTheFewestRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{t: t, limits: queueLimits{concurrency: 4, waiting: 100}}
		l.call("a", false, 50)
		l.call("b", false, 50)
		l.finishOldest(2)
		l.want("ran", l.ran, "aaaabb")
	})
}

func TestReadsPassWritesThatWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{t: t, limits: queueLimits{concurrency: 2, waiting: 10}}
		l.call("w", true, 3)
		l.call("r", false, 2)
		l.want("ran", l.ran, "wr")
		l.finishOldest(2)
		l.want("ran", l.ran, "wrwr")
		l.limits.concurrency = 10
		l.call("r", false, 1)
		l.want("with more places", l.ran, "wrwrr")
	})
}

func TestCallersWhoComeAndGoDoNotStarveOneWhoWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &line{t: t, limits: queueLimits{concurrency: 1, waiting: 10}}
		l.call("a", false, 2)
		for _, newcomer := range []string{"b", "c", "b"} {
			l.call(newcomer, false, 1)
			l.finishOldest(1)
		}
		l.want("ran", l.ran, "abac")
	})
}
