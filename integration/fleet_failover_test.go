//go:build unix

package integration_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// F1. The old owner is caught with a listing in hand that it has yet to write. A
// stdio server is used because it does not move back, and so hides nothing.
func TestReplacedOwnersLateWriteIsRefused(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"paused", "cut off"} {
		t.Run(fault, func(t *testing.T) {
			r := newFleetRig(t)
			up, link := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("first")}), r.nats.Proxy()
			old := r.Worker("--allow-stdio", "--nats", link.URL())
			r.apply(harness.Servers{"up": harness.Stdio(up)})
			r.awaitOn(old, "up", "first")
			heir := r.Worker("--allow-stdio")

			listing, answer := make(chan struct{}, 1), make(chan struct{})
			unhook := up.Intercept("tools/list", func(req *mcptest.Request) *mcptest.Reply {
				listing <- struct{}{}
				select {
				case <-answer:
				case <-req.Context().Done():
				}
				return mcptest.Result(`{"tools":[` + mcptest.Tool("late") + `]}`)
			})
			up.Notify(mcptest.ToolList)
			<-listing
			unhook()
			heal := link.Restore
			if fault == "paused" {
				old.Signal(syscall.SIGSTOP)
				heal = func() { old.Signal(syscall.SIGCONT) }
			} else {
				link.Cut()
			}
			close(answer)
			up.SetQuiet(true)
			up.SetTools(mcptest.Tool("second"))
			want := r.awaitOn(heir, "up", "second").Status()
			heir.AwaitLog("a worker has gone silent", old.WorkerID)

			heal()
			up.Child(t, 0).WaitExit(t)
			old.Stop() // whatever it was going to write, it has
			got, err := r.watch().Refresh(t.Context(), "up")
			if err != nil {
				t.Fatal(err)
			}
			if s := got.Status(); s.Revision != want.Revision || s.Digest != want.Digest || s.Owner != heir.WorkerID {
				t.Errorf("the server went from %+v to %+v", want, s)
			}
			for _, e := range r.awaitEventsOf(got) {
				if slices.Contains(e.Added, "late") {
					t.Errorf("the old owner published %+v", e)
				}
			}
			if c := up.Counts(); c.Sessions != 1 || c.Children != 2 {
				t.Errorf("%d of %d children are running, want 1 of 2", c.Sessions, c.Children)
			}
		})
	}
}

// F2. The event stream is made deaf, which holds the owner between its commit
// and its publish for as long as the test needs.
func TestEventSurvivesACrashBetweenCommitAndPublish(t *testing.T) {
	r := newFleetRig(t)
	up, old := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("first")}), r.Worker()
	r.apply(harness.Servers{"up": harness.HTTP(up)})
	before := r.awaitEventsOf(r.awaitOn(old, "up"))
	up.Wait(t, oneStream)

	stream, err := r.js.Stream(t.Context(), "toolberth_events")
	if err != nil {
		t.Fatal(err)
	}
	deaf := stream.CachedInfo().Config
	deaf.Subjects = []string{"toolberth.event.nobody.>"}
	if _, err := r.js.UpdateStream(t.Context(), deaf); err != nil {
		t.Fatal(err)
	}
	up.SetTools(mcptest.Tool("second"))
	revision := r.awaitOn(old, "up", "second").Status().Revision
	old.Kill()
	if _, err := r.js.UpdateStream(t.Context(), stream.CachedInfo().Config); err != nil {
		t.Fatal(err)
	}
	if got := r.events(); len(got) != len(before) {
		t.Fatalf("the crash came too late: the stream has %+v", got)
	}

	after := r.awaitEventsOf(r.awaitOn(r.Worker(), "up"))
	if e := after[len(before)]; e.Type != events.CatalogUpdated || e.Revision != revision || e.Worker != old.WorkerID || !slices.Equal(e.Added, []string{"second"}) {
		t.Errorf("the dead owner's event came out as %+v", e)
	}
}

// F2.
func TestAcknowledgedJobSurvivesItsWorker(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"while it is delivered", "while it runs"} {
		t.Run(when, func(t *testing.T) {
			r := newFleetRig(t)
			up, old := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}), r.Worker()
			r.apply(harness.Servers{"up": harness.HTTP(up)})
			r.awaitOn(old, "up")
			gate := up.Hold("tools/list")
			if when == "while it is delivered" {
				old.Signal(syscall.SIGSTOP)
			}
			ack, err := r.js.Publish(t.Context(), "toolberth.job.refresh.default.up", nil)
			if err != nil {
				t.Fatal(err)
			}
			if when == "while it runs" {
				gate.Wait(t, 1)
			}
			old.Kill()
			gate.Release()
			r.Worker()
			r.await("up", func(s *client.Server) bool {
				return s.Record().Refreshed > 0 && s.Record().Refresh.Done >= ack.Sequence
			})
		})
	}
}

// F3.
func TestWatcherConvergesAfterANATSRestart(t *testing.T) {
	r := newFleetRig(t)
	up, w := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("first")}), r.Worker()
	r.apply(harness.Servers{"up": harness.HTTP(up)})
	r.awaitOn(w, "up", "first")
	up.Wait(t, oneStream)

	r.nats.Stop()
	up.SetTools(mcptest.Tools("second")...)
	meanwhile := r.await("up", func(s *client.Server) bool { return s.Status().Stale })
	if _, ok := meanwhile.Tool("first"); !ok {
		t.Errorf("without NATS the watcher has %+v", meanwhile.Status())
	}
	r.nats.Restart()
	r.awaitEventsOf(r.awaitOn(w, "up", "second"))
	if err := r.call("up", "second", "a")(); err != nil {
		t.Error(err)
	}
	if c := up.Counts(); c.Connections != 1 {
		t.Errorf("the outage took the server to %d connections", c.Connections)
	}
}

// F3.
func TestConfiguredServersReturnAfterAWipe(t *testing.T) {
	r := newFleetRig(t)
	up, added := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("first")}), mcptest.Start(t, mcptest.Options{})
	w := r.Worker("--config", r.Config("own.json", harness.Servers{"up": harness.HTTP(up)}))
	r.apply(harness.Servers{"added": harness.HTTP(added)})
	r.awaitOn(w, "added")
	uid := r.awaitOn(w, "up", "first").Record().UID

	gate := up.Hold("tools/list")
	r.nats.Wipe()
	gate.Wait(t, 1) // it is registered again, and has not listed yet
	meanwhile := r.await("up", func(s *client.Server) bool { return s.Record().UID != uid })
	if _, ok := meanwhile.Tool("first"); !ok || !meanwhile.Status().Stale {
		t.Errorf("until the server has listed again the watcher has %+v", meanwhile.Status())
	}
	up.SetTools(mcptest.Tool("second"))
	gate.Release()
	if r.awaitOn(w, "up", "second").Record().UID == uid {
		t.Error("the record outlived the wipe")
	}
	if err := r.call("up", "second", "a")(); err != nil {
		t.Error(err)
	}
	if _, err := r.watch().Refresh(t.Context(), "up"); err != nil {
		t.Errorf("jobs no longer work: %v", err)
	}
	up.Wait(t, oneStream)

	added.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 0 })
	harness.Eventually(t, func() error {
		if s, ok := r.watch().Snapshot().Server("added"); ok {
			return fmt.Errorf("the watcher still has %+v, which no file registers", s.Status())
		}
		return nil
	})
}

// F3. The owner believes that it has published the second catalog, and a watcher
// that starts now would get the first for ever.
func TestFleetConvergesAfterTheStoreLosesItsLatestWrites(t *testing.T) {
	r := newFleetRig(t)
	up, w := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("first")}), r.Worker()
	r.apply(harness.Servers{"up": harness.HTTP(up)})
	r.awaitOn(w, "up", "first")
	up.Wait(t, oneStream)
	restore := r.nats.Backup()
	up.SetTools(mcptest.Tool("second"))
	r.awaitOn(w, "up", "second")
	harness.Eventually(t, func() error { // the worker has seen its own write come back
		_, err := r.watch().Refresh(t.Context(), "up")
		return err
	})

	restore()
	r.agent = nil
	r.awaitOn(w, "up", "second")
	up.Wait(t, oneStream)
}

func TestSIGTERMHandsOverAndLetsCallsFinish(t *testing.T) {
	r := newFleetRig(t)
	up, old := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("block", "echo")}), r.Worker("--allow-stdio")
	r.apply(harness.Servers{"up": harness.Stdio(up)})
	revision := r.awaitOn(old, "up").Status().Revision
	heir := r.Worker("--allow-stdio")
	long := r.call("up", "block", "long")
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	queued := r.call("up", "echo", "queued") // a stdio server runs one write at a time
	harness.Eventually(t, func() error {
		if a, err := r.watch().Activity(t.Context(), "up", client.Caller{}); a.Queued != 1 {
			return fmt.Errorf("the activity is %+v (%w)", a, err)
		}
		return nil
	})

	old.Signal(syscall.SIGTERM)
	if err := queued(); err != nil || up.ExecutionsOf("queued") != 1 {
		t.Errorf("the queued call ran %d times, and returned %v", up.ExecutionsOf("queued"), err)
	}
	if s := r.awaitOn(heir, "up").Status(); s.Revision != revision || old.Exited() {
		t.Errorf("the heir has %+v, and the old worker has exited: %t", s, old.Exited())
	}
	up.Unblock()
	if err := long(); err != nil || up.ExecutionsOf("long") != 1 {
		t.Errorf("the draining call ran %d times, and returned %v", up.ExecutionsOf("long"), err)
	}
	if code := old.Wait(); code != 0 {
		t.Errorf("the worker ended with status %d", code)
	}
	up.Child(t, 0).WaitExit(t)
}
