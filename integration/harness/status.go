package harness

import (
	"fmt"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// Status is one object of `toolberth status --json`.
type Status struct {
	client.Status
	Source   string           `json:"source"`
	Failing  bool             `json:"failing"`
	Activity *events.Activity `json:"activity"`
}

// Ready reports whether the server is connected, with a current catalog.
func (s Status) Ready() bool { return s.State == events.Ready && !s.Stale }

// Status returns the tenant's servers by name. For another tenant than the
// default, use [Box.With] and TOOLBERTH_TENANT.
func (b *Box) Status() map[string]Status {
	b.tb.Helper()
	var list []Status
	b.JSON(&list, "status")
	byName := map[string]Status{}
	for _, s := range list {
		byName[s.Name] = s
	}
	return byName
}

// Await returns a server's status once done accepts it. A server that is not
// registered has the zero Status.
func (b *Box) Await(name string, done func(Status) bool) Status {
	b.tb.Helper()
	return b.AwaitAll(func(all map[string]Status) bool { return done(all[name]) })[name]
}

// AwaitReady waits until all the servers named are ready.
func (b *Box) AwaitReady(names ...string) map[string]Status {
	b.tb.Helper()
	return b.AwaitAll(func(all map[string]Status) bool {
		for _, name := range names {
			if !all[name].Ready() {
				return false
			}
		}
		return true
	})
}

// AwaitAll returns [Box.Status] once done accepts it.
func (b *Box) AwaitAll(done func(map[string]Status) bool) (all map[string]Status) {
	b.tb.Helper()
	Eventually(b.tb, func() error {
		if all = b.Status(); !done(all) {
			return fmt.Errorf("the status is %+v", all)
		}
		return nil
	})
	return all
}

// Eventually calls try until it returns nil, less and less often, and fails the
// test with its last error after [Patience].
func Eventually(tb testing.TB, try func() error) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(pause)
	}
}
