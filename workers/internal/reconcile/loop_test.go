package reconcile

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/hosts"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// rig runs a reconciler on fake time, with a record in memory and a scripted server.
type rig struct {
	server  *owned.Server
	changed wake.Broadcast
	began   time.Time
	purged  atomic.Bool

	mu       sync.Mutex
	stored   *events.Record
	conn     *fakeConn
	refusing bool
	dials    []time.Duration // when each began
	happened []events.Type
}

const dialTakes = 100 * time.Millisecond

func startRig(t *testing.T, edit func(*events.Record)) *rig {
	g := &rig{began: time.Now(), stored: &events.Record{Name: "s", State: events.Pending}}
	g.server = owned.New(&owned.Env{}, store.Stored{Record: &events.Record{}, Seq: 1})
	g.stored.Identity = "id"
	edit(g.stored)
	rc := &Reconciler{
		opts: &Options{
			Claim:     func(*events.Record, int) error { return nil },
			Env:       &owned.Env{},
			MayRun:    func(*events.Record, *events.Spec) bool { return true },
			OnListing: func(context.Context, time.Duration, error) {}, OnEviction: func(events.Cause) {},
		},
		record: g, catalogs: g, connector: g, inbox: &g.server.Inbox, gate: &g.server.Gate, usage: &g.server.Usage,
	}
	var running sync.WaitGroup
	running.Go(func() { _ = rc.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return g
}

func (g *rig) Current() (*events.Record, *owned.Settings) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stored, &owned.Settings{Spec: &events.Spec{}, Limits: defaults}
}

func (g *rig) Commit(_ context.Context, change func(*events.Record)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stored = g.stored.Clone()
	change(g.stored)
	for _, e := range g.stored.Events {
		g.happened = append(g.happened, e.Type)
	}
	g.stored.Events = nil
	g.changed.Send()
	return nil
}

func (g *rig) Limits() events.Limits                          { return defaults }
func (g *rig) NextChange() <-chan struct{}                    { return g.changed.Next() }
func (g *rig) Log() *slog.Logger                              { return slog.New(slog.DiscardHandler) }
func (g *rig) Reread(context.Context) error                   { return nil }
func (g *rig) Parent(context.Context) (*events.Record, error) { return nil, nil }
func (g *rig) LoginAdvice(context.Context) string             { return "" }
func (g *rig) FindSent(context.Context) error                 { return nil }
func (g *rig) SendEvents(context.Context) error               { return nil }
func (g *rig) candidate() *events.Catalog                     { return nil }
func (g *rig) Open()                                          {}
func (g *rig) Host() *hosts.Member                            { return nil }
func (g *rig) Drop()                                          {}
func (g *rig) Disconnect(bool)                                {}
func (g *rig) Sleep(owned.Use) bool                           { return true }
func (g *rig) recall(context.Context) (bool, error)           { return true, nil }

func (g *rig) UpdateParent(context.Context, *events.Record, func(*events.Record)) (*events.Record, error) {
	return nil, owned.ErrRemoved
}

func (g *rig) purge(context.Context) error {
	g.purged.Store(true)
	return nil
}

func (g *rig) offer(_ context.Context, c *events.Catalog) (offered, error) {
	return offered{catalog: c}, nil
}

func (g *rig) publish(ctx context.Context, _ offered, also change) (bool, error) {
	if also == nil {
		return false, nil
	}
	return true, g.Commit(ctx, func(r *events.Record) { r.Events = also(r) })
}

func (g *rig) Connect(ctx context.Context, _ *events.Record, _ *events.Spec, prove func(context.Context, Conn) error) (Conn, error) {
	g.mu.Lock()
	conn, refusing := &fakeConn{done: make(chan struct{})}, g.refusing
	g.conn, g.dials = conn, append(g.dials, time.Since(g.began))
	g.mu.Unlock()
	time.Sleep(dialTakes)
	if refusing {
		return nil, errors.New("refused")
	}
	return conn, prove(ctx, conn)
}

// after lets fake time pass, and then runs f on the rig's state.
func (g *rig) after(d time.Duration, f func()) {
	time.Sleep(d)
	synctest.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	f()
}

func (g *rig) reconnectJobArrives() {
	_ = g.Commit(context.Background(), func(r *events.Record) { r.Retry.Queued = true })
}

type fakeConn struct {
	done    chan struct{}
	failing atomic.Bool
}

func (c *fakeConn) Info() upstream.Info        { return upstream.Info{} }
func (c *fakeConn) Alive(context.Context) bool { return true }
func (c *fakeConn) Done() <-chan struct{}      { return c.done }
func (c *fakeConn) Err() error                 { return errors.New("it died") }

func (c *fakeConn) List(context.Context) (upstream.Listing, error) {
	if c.failing.Load() {
		return upstream.Listing{}, errors.New("no list")
	}
	return listingOf(1, 0).Listing, nil
}

func discovered(r *events.Record) { r.DiscoverQueued = true }

func TestADiscoveryStartsWithItsJobOrElseOnATimer(t *testing.T) {
	for name, c := range map[string]struct {
		afterASecond func(*rig)
		want         time.Duration
	}{
		"its job":   {func(g *rig) { _ = g.Commit(t.Context(), discovered) }, time.Second},
		"a call":    {func(g *rig) { g.server.Inbox.Want() }, time.Second},
		"a refresh": {func(g *rig) { _ = g.Commit(t.Context(), func(r *events.Record) { r.Refresh.Asked++ }) }, time.Second},
		"nothing":   {func(*rig) {}, 5 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := startRig(t, func(*events.Record) {})
			time.Sleep(time.Second)
			c.afterASecond(g)
			g.after(10*time.Second, func() {
				if !slices.Equal(g.dials, []time.Duration{c.want}) || g.stored.State != events.Ready {
					t.Errorf("with %s it was dialled at %v and is %s, want one dial at %v", name, g.dials, g.stored.State, c.want)
				}
			})
		})
	}
}

func TestAFailedListingIsEvictedAndWaitsForItsJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := startRig(t, discovered)
		g.after(time.Second, func() { g.conn.failing.Store(true) })
		g.server.Inbox.Notify()
		g.after(time.Second, func() {
			if g.stored.State != events.Reconnecting || len(g.dials) != 1 {
				t.Errorf("before its job it is %s, after dials at %v", g.stored.State, g.dials)
			}
		})
		g.reconnectJobArrives()
		g.after(time.Second, func() {
			want := []events.Type{events.Connected, events.Evicted, events.Connected}
			if !slices.Equal(g.happened, want) || !slices.Equal(g.dials, []time.Duration{0, 2 * time.Second}) || g.stored.Connections != 2 {
				t.Errorf("events %v, dials at %v and %d connections", g.happened, g.dials, g.stored.Connections)
			}
		})
	})
}

func TestACallThatCameInMidDialDoesNotCutTheNextBackoffShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// It has failed so often that its next backoff is the longest.
		g := startRig(t, func(r *events.Record) { r.State, r.Retry = events.Reconnecting, &events.Retry{Attempt: 20} })
		time.Sleep(dialTakes / 2)
		served := g.server.Inbox.Want()
		time.Sleep(dialTakes)
		served()
		g.after(2*time.Second, func() {
			g.refusing = true
			close(g.conn.done)
		})
		synctest.Wait()
		g.reconnectJobArrives()
		g.after(20*time.Second, func() {
			if len(g.dials) != 1 {
				t.Errorf("dials at %v, want none within the backoff", g.dials)
			}
		})
		g.after(11*time.Second, func() {
			if len(g.dials) != 2 {
				t.Errorf("dials at %v, want one more after the backoff", g.dials)
			}
		})
	})
}
