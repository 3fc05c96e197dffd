package keyring_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

func TestARotationLeavesNothingUnderTheOldKeyAndLosesNothing(t *testing.T) {
	t.Parallel()
	f, ctx := start(t), fleettest.Context(t)
	held := f.spec("held")
	held.Hold = true
	record := f.Add(held).Record()
	f.up.SetTools(mcptest.Tools("echo", "new")...)
	must(f.Refresh(ctx, "held"))
	must(f.Ensure(ctx, client.OnDemand{URL: f.up.URL()}))
	token := f.token("alice")
	req := client.ToolCall("echo", []byte(`{"say":"`+strings.Repeat("x", store.ChunkSize(f.store.Conn))+`"}`))
	req.Task = &client.TaskOptions{}
	task := must(f.Do(ctx, "s", req)).Task.ID
	result := must(f.Tasks(client.Caller{}).Wait(ctx, task, nil)).Result
	// Nothing that is stored says what these two are bound to.
	if err := registry.Grant(f.store, f.keys.Key, record, "", "https://former.example").Write(ctx, []byte("grant")); err != nil {
		t.Fatal(err)
	}
	must(f.store.State.SwapSession(ctx, "x", f.keys.Key.Seal([]byte("later kind"), "unknown"), 0, time.Hour))
	connections := f.up.Counts().Connections
	if n := len(f.under(f.Key)); n < 10 {
		t.Fatalf("the scan finds only %d sealed values", n)
	}

	for range 2 {
		f.noneUnder(f.rotate())
	}
	f.mustCall("s", token)
	if got := must(f.Apply(ctx, []events.Spec{f.spec("s")}, client.ApplyOptions{})); f.up.Counts().Connections != connections || !strings.Contains(fmt.Sprint(got), "unchanged") {
		t.Errorf("%d connections became %d, and applying the same spec gave %v", connections, f.up.Counts().Connections, got)
	}

	// All the rest is read by processes that never had an earlier key.
	f.Worker.Shutdown(ctx)
	f.StartWorker(f.NATS.Connect())
	c := f.NewClient(f.NATS.Connect(), client.Options{})
	_, fresh := f.process(f.Key)
	f.mustCall("held", token)
	if h := must(c.Held(ctx, "held", "")); len(h.Candidate.Tools) != 2 || len(h.Approved.Tools) != 1 {
		t.Errorf("held: %+v", h)
	}
	if got := must(c.Tasks(client.Caller{}).Get(ctx, task)).Result; string(got) != string(result) || len(got) == 0 {
		t.Errorf("the task's result has %d bytes, and had %d", len(got), len(result))
	}
	if grant, _, err := registry.Grant(f.store, fresh.Key, record, "", "https://former.example").Read(ctx); string(grant) != "grant" {
		t.Errorf("the grant is %q, %v", grant, err)
	}
	m := must(must(f.store.JetStream.Stream(ctx, f.store.State.Stream())).GetLastMsgForSubject(ctx, f.store.State.Subject(store.SessionPrefix+"x")))
	if plain, err := fresh.Key.Open(m.Data, "unknown"); string(plain) != "later kind" || !strings.HasPrefix(m.Header.Get(jetstream.MsgTTLHeader), "59m") {
		t.Errorf("the value is %q (%v), with %v", plain, err, m.Header)
	}
}

func TestTheOldKeyGrantsNothingAfterARotation(t *testing.T) {
	t.Parallel()
	f, ctx := start(t), fleettest.Context(t)
	// This directory has the old key, and does not follow the rotation.
	stale := must(seal.Parse(f.Key))
	tokens := must(access.Open(ctx, f.store, stale, nil))
	defer tokens.Close()
	machine := must(tokens.Vouch(access.Token{Caller: "ci", Tenant: events.DefaultTenant, Role: access.Call, Expires: time.Now().Add(time.Hour)}))
	assertions := []string{tokens.Local(events.DefaultTenant).Assertion(), must(tokens.Authenticate(ctx, f.token("alice"))).Assertion(), machine.Assertion()}
	for _, assertion := range assertions {
		f.mustCall("s", assertion)
	}
	before := must(f.store.State.ReadFleet(ctx))

	old := f.rotate()
	for _, assertion := range assertions {
		if err := f.call("s", assertion); !errors.Is(err, events.Denied) {
			t.Errorf("%.12s under the old key gave %v", assertion, err)
		}
		f.mustCall("s", access.Renew(f.keys.Key, events.DefaultTenant, assertion)) // as for a task that has waited
	}
	_, err := workers.Start(ctx, f.NATS.Connect(), workers.Options{Key: old})
	if !errors.Is(err, store.ErrWrongKey) || !strings.Contains(err.Error(), "the key was rotated") {
		t.Errorf("a worker with the old key gave %v", err)
	}
	if _, err := f.store.Conn.Request(f.store.Subject("keys.handover"), nil, 100*time.Millisecond); err == nil {
		t.Error("the new key is still handed over")
	}
	must(f.store.Records.Update(ctx, events.KeyOf(events.DefaultTenant, "late"), nil, func(*events.Record) (*events.Record, error) {
		r := registry.Successor(nil, events.DefaultTenant, "late", 0)
		registry.Register(stale, r, f.spec("late"), "", time.Now())
		return r, nil
	}))
	f.Await("late", func(s *client.Server) bool { return s.Status().State == events.Invalid })

	if err := f.keys.Key.Adopt(before.Ring); !errors.Is(err, seal.ErrLacking) {
		t.Errorf("going back to the old key gave %v", err)
	}
	if now := must(f.store.State.ReadFleet(ctx)); before.Format != 1 || now.Format != 2 {
		t.Errorf("the store's format went from %d to %d", before.Format, now.Format)
	}
	if err := f.keys.Rotate(ctx, quickly(old)); err == nil || !strings.Contains(err.Error(), "has had key") {
		t.Errorf("rotating to the old key gave %v", err)
	}
}

func TestARotationThatStopsAtAnyStepLeavesAWorkingFleetAndIsFinished(t *testing.T) {
	t.Parallel()
	for _, step := range []keyring.Step{keyring.Announced, keyring.Switched, keyring.Resealed, keyring.Retired} {
		t.Run(string(step), func(t *testing.T) {
			t.Parallel()
			f, ctx := start(t), fleettest.Context(t)
			old, before, crash := f.Key, f.token("before"), errors.New("crash")
			f.Key = seal.Generate()
			cut := quickly(f.Key)
			cut.Reached = func(reached keyring.Step) error { return map[keyring.Step]error{step: crash}[reached] }
			if err := f.keys.Rotate(ctx, cut); !errors.Is(err, crash) {
				t.Fatal(err)
			}
			f.Worker.Shutdown(ctx)
			f.StartWorker(f.NATS.Connect()) // with the new key alone
			f.Add(f.spec("between"))
			between := f.token("between")
			f.mustCall("s", between)
			if step != keyring.Retired {
				f.process(old)
				if err := f.keys.Rotate(ctx, quickly(seal.Generate())); err == nil || !strings.Contains(err.Error(), "unfinished") {
					t.Errorf("a rotation to a third key gave %v", err)
				}
			}

			var both sync.WaitGroup
			for range 2 {
				_, keys := f.process(f.Key)
				both.Go(func() {
					if err := keys.Rotate(ctx, quickly(f.Key)); err != nil {
						t.Error(err)
					}
				})
			}
			both.Wait()
			f.noneUnder(old)
			f.mustCall("between", before)
			f.mustCall("s", between)
		})
	}
}

func TestWritersThatRaceWithARotationLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	f, ctx := start(t), fleettest.Context(t)
	rotating, stop := context.WithCancel(ctx)
	var writer sync.WaitGroup
	var tokens []string
	writer.Go(func() {
		for pace := time.Tick(20 * time.Millisecond); rotating.Err() == nil && len(tokens) < 200; <-pace {
			tokens = append(tokens, f.token("racer"))
			spec := f.spec("s")
			spec.Limits.Concurrency = len(tokens)
			if _, err := f.Apply(ctx, []events.Spec{spec}, client.ApplyOptions{}); err != nil {
				t.Error(err)
			}
			f.mustCall("s", tokens[len(tokens)-1])
		}
	})
	// One write was sealed before the rotation, and is held up until its last step.
	old, late := f.Key, f.keys.Key.Seal([]byte("late"))
	r := quickly(seal.Generate())
	r.Reached = func(step keyring.Step) error {
		if step != keyring.Retired {
			return nil
		}
		return f.store.State.Put(ctx, "late", late)
	}
	err := f.keys.Rotate(ctx, r)
	stop()
	writer.Wait()
	if err != nil {
		t.Fatal(err)
	}
	f.noneUnder(old)
	if listed, err := access.List(ctx, f.store, f.keys.Key, ""); err != nil || len(listed) != len(tokens) {
		t.Errorf("%d of %d tokens are left: %v", len(listed), len(tokens), err)
	}
}

func TestARotationIsRefusedWhileAWorkerCannotFollow(t *testing.T) {
	t.Parallel()
	f, ctx := start(t), fleettest.Context(t)
	if err := f.store.Beats.Send(ctx, events.Worker{ID: "released", Version: "v0.1.0"}); err != nil {
		t.Fatal(err)
	}
	err := f.keys.Rotate(ctx, quickly(seal.Generate()))
	if now := must(f.store.State.ReadFleet(ctx)); err == nil || !strings.Contains(err.Error(), "worker released") || now.Format != 1 {
		t.Errorf("got %v, and %+v", err, now)
	}
}

func TestWithNoHandoverOnlyThoseWhoWereGivenTheNewKeyHaveIt(t *testing.T) {
	t.Parallel()
	f, ctx := start(t), fleettest.Context(t)
	old, r := f.Key, quickly(seal.Generate())
	r.Handover = false
	short, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := f.keys.Rotate(short, r); err == nil || must(f.store.State.ReadFleet(ctx)).OldKeyID != "" {
		t.Fatalf("the rotation went on without the worker: %v", err)
	}
	if _, err := f.store.Conn.Request(f.store.Subject("keys.handover"), nil, 100*time.Millisecond); err == nil {
		t.Error("the new key was handed over")
	}
	f.mustCall("s", "")

	f.Worker.Shutdown(ctx)
	f.Close()
	f.Key = old + "," + r.NewKey
	f.StartWorker(f.NATS.Connect())
	f.Client = f.NewClient(f.NATS.Connect(), client.Options{})
	if err := f.keys.Rotate(ctx, r); err != nil {
		t.Fatal(err)
	}
	f.noneUnder(old)
	f.mustCall("s", f.token("alice"))
}

func TestAWorkerThatMissedARotationStopsAndHarmsNoServer(t *testing.T) {
	t.Parallel()
	f, ctx := start(t), fleettest.Context(t)
	f.Worker.Shutdown(ctx)
	link := f.NATS.Proxy()
	away := f.StartWorker(link.Connect())
	link.Cut()
	f.rotate()
	f.Register(f.spec("new"))
	link.Restore()
	if err := waittest.Receive(t, away.Failed()); !strings.Contains(err.Error(), "the key was rotated") {
		t.Error(err)
	}
	away.Shutdown(ctx)
	f.StartWorker(f.NATS.Connect())
	f.mustCall("s", "")
	f.mustCall("new", "")
}
