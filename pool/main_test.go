package pool

import (
	"context"
	"errors"
	"flag"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// A fixed seed keeps runs alike; -rapid.seed or RAPID_SEED picks another.
	if os.Getenv("RAPID_SEED") == "" {
		if err := flag.Set("rapid.seed", "1"); err != nil {
			panic(err)
		}
	}
	goleak.VerifyTestMain(m)
}

const (
	idle  = 5 * time.Minute
	drain = 30 * time.Second
)

var (
	a, b, c    = Key{Server: "a"}, Key{Server: "b"}, Key{Server: "c"}
	errListing = errors.New("listing failed")
)

type conn struct {
	closes  atomic.Int32
	onClose func() error
}

func (c *conn) Close() error {
	c.closes.Add(1)
	if c.onClose != nil {
		return c.onClose()
	}
	return nil
}

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// rig is a pool whose dials, closes and reports are counted outside it.
type rig struct {
	*Pool[*conn]
	t failer

	record  sync.Mutex
	dials   int
	conns   []*conn
	reports []string
}

func newRig(t failer, opts Options) *rig {
	r := &rig{t: t}
	also := opts.OnRemove
	opts.OnRemove = func(key Key, reason Reason) {
		r.record.Lock()
		r.reports = append(r.reports, key.Server+" "+string(reason))
		r.record.Unlock()
		if also != nil {
			also(key, reason)
		}
	}
	r.Pool = New[*conn](opts)
	return r
}

// bubble runs a test in fake time, and then checks that nothing is left.
func bubble(t *testing.T, opts Options, test func(*testing.T, *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, opts)
		test(t, r)
		r.finish()
	})
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func (r *rig) finish() {
	r.t.Helper()
	_ = r.Close(ended())
	for i, c := range r.conns {
		if n := c.closes.Load(); n != 1 {
			r.t.Fatalf("connection %d was closed %d times", i, n)
		}
	}
	synctest.Wait()
	equal(r.t, "stats at the end", r.Stats(), Stats{Opened: len(r.conns), Closed: len(r.conns)})
	equal(r.t, "keys remembered at the end", len(r.slots), 0)
}

// source dials by running first, if there is one.
func (r *rig) source(onDemand bool, first func(context.Context) error) Source[*conn] {
	return Source[*conn]{OnDemand: onDemand, Dial: func(ctx context.Context) (*conn, error) {
		r.record.Lock()
		r.dials++
		r.record.Unlock()
		if first != nil {
			if err := first(ctx); err != nil {
				return nil, err
			}
		}
		r.record.Lock()
		defer r.record.Unlock()
		r.conns = append(r.conns, &conn{})
		return r.conns[len(r.conns)-1], nil
	}}
}

func (r *rig) static() Source[*conn]   { return r.source(false, nil) }
func (r *rig) onDemand() Source[*conn] { return r.source(true, nil) }

// taking dials in this long, unless cancelled, and ends with err.
func (r *rig) taking(d time.Duration, err error) Source[*conn] {
	return r.source(false, func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// deaf succeeds in this long, cancelled or not.
func (r *rig) deaf(d time.Duration) Source[*conn] {
	return r.source(false, func(context.Context) error { time.Sleep(d); return nil })
}

func (r *rig) get(key Key, source Source[*conn]) *Lease[*conn] {
	r.t.Helper()
	lease, err := r.Get(context.Background(), key, source)
	is(r.t, err, nil)
	return lease
}

func (r *rig) replace(key Key, source Source[*conn]) *Lease[*conn] {
	r.t.Helper()
	lease, err := r.Replace(context.Background(), key, source)
	is(r.t, err, nil)
	return lease
}

// use gets a connection and releases it.
func (r *rig) use(key Key, source Source[*conn]) *conn {
	r.t.Helper()
	lease := r.get(key, source)
	defer lease.Release()
	return lease.Conn()
}

// current returns the key's connection, or nil, without using it.
func (r *rig) current(key Key) *conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s := r.slots[key]; s != nil && s.current != nil {
		return s.current.conn
	}
	return nil
}

// expect checks the dials, the closes and the reports, in any order, since the start.
func (r *rig) expect(dials, closes int, reports ...string) {
	r.t.Helper()
	synctest.Wait()
	r.record.Lock()
	defer r.record.Unlock()
	closed := 0
	for _, c := range r.conns {
		closed += int(c.closes.Load())
	}
	slices.Sort(r.reports)
	slices.Sort(reports)
	if r.dials != dials || closed != closes || !slices.Equal(r.reports, reports) {
		r.t.Fatalf("%d dials, %d closes, reports %q; want %d, %d, %q", r.dials, closed, r.reports, dials, closes, reports)
	}
	if s := r.Stats(); s.Opened != len(r.conns) || s.Opened-s.Closed != s.Size+s.Draining {
		r.t.Fatalf("stats %+v do not add up, after %d connections", s, len(r.conns))
	}
}

type outcome struct {
	lease *Lease[*conn]
	err   error
}

type opener func(context.Context, Key, Source[*conn]) (*Lease[*conn], error)

// begin runs a Get or Replace until it blocks.
func begin(ctx context.Context, open opener, key Key, source Source[*conn]) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		lease, err := open(ctx, key, source)
		done <- outcome{lease, err}
	}()
	synctest.Wait()
	return done
}

// pass moves fake time on, and lets what was due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %+v, want %+v", what, got, want)
	}
}

func is(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("error = %v, want %v", err, want)
	}
}
