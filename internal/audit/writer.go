package audit

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	// The buffer holds this many records and this many bytes of their texts. As
	// much again may be on its way to the stream.
	maxRecords = 16_384
	maxBytes   = 16 << 20
	// linger is how long a record waits for others to share its message.
	linger       = 200 * time.Millisecond
	closeTimeout = 2 * time.Second
	// maxDropTenants bounds the count of drops by tenant; further tenants' drops
	// are put down to the default one.
	maxDropTenants = 4096
)

// Writer stores records in the background. It is safe for concurrent use.
type Writer struct {
	store *store.Store
	log   *slog.Logger

	mu      sync.Mutex
	records []Record
	bytes   int
	drops   map[string]uint64 // by tenant, not yet in the stream
	refused refusals
	closed  bool

	dropped           atomic.Uint64
	dropping, failing logthrottle.Throttle
	// waiting is signalled by a buffer's first record, and filling when a quarter is used.
	waiting, filling wake.Signal
	closing, done    chan struct{}
	abandon          context.CancelFunc
}

// NewWriter starts a writer, which Close ends.
func NewWriter(b *store.Store, log *slog.Logger) *Writer {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	ctx, abandon := context.WithCancel(context.Background())
	w := &Writer{
		store: b, log: log, drops: map[string]uint64{}, refused: refusals{}, abandon: abandon,
		waiting: wake.NewSignal(), filling: wake.NewSignal(),
		closing: make(chan struct{}), done: make(chan struct{}),
	}
	go w.run(ctx)
	return w
}

// Write queues a record, and never waits. If the buffer is full the record is
// dropped and counted. So are a caller's refusals, after the first few of a minute.
func (w *Writer) Write(r Record) {
	size := r.bound()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed && w.refused.fold(&r) {
		return
	}
	if w.closed || len(w.records) >= maxRecords || w.bytes+size > maxBytes {
		w.dropped.Add(1)
		w.noteDropsLocked(r.Tenant, 1)
		return
	}
	w.records, w.bytes = append(w.records, r), w.bytes+size
	if len(w.records) == 1 {
		w.waiting.Raise()
	} else if len(w.records) >= maxRecords/4 || w.bytes >= maxBytes/4 {
		w.filling.Raise()
	}
}

func (w *Writer) noteDropsLocked(tenant string, n uint64) {
	if _, counted := w.drops[tenant]; !counted && (len(w.drops) >= maxDropTenants || events.CheckName(tenant) != nil) {
		tenant = events.DefaultTenant
	}
	w.drops[tenant] += n
}

// Dropped returns how many records this writer has dropped. The stream gets the
// same count, in records of the act [Dropped], as soon as it takes records again.
func (w *Writer) Dropped() uint64 { return w.dropped.Load() }

// Close stores what is queued, giving up after two seconds, and stops the writer.
func (w *Writer) Close() {
	w.mu.Lock()
	if !w.closed {
		w.closed = true
		close(w.closing)
	}
	w.mu.Unlock()
	timer := time.AfterFunc(closeTimeout, w.abandon)
	<-w.done
	timer.Stop()
	w.abandon()
}

func (w *Writer) run(ctx context.Context) {
	defer close(w.done)
	window := time.NewTicker(refusalWindow)
	defer window.Stop()
	var spare []Record
	for last := false; !last; {
		windowEnded := false
		select {
		case <-window.C:
			windowEnded = true
		case <-w.waiting:
		case <-w.closing:
		}
		select {
		case <-time.After(linger):
		case <-w.filling:
		case <-w.closing:
		}
		var records []Record
		records, last = w.take(spare, windowEnded)
		w.flush(ctx, records)
		clear(records)
		spare = records[:0]
	}
	// The other lines are throttled, and each is about one batch.
	if n := w.Dropped(); n > 0 {
		w.log.Warn("audit records were lost since the start", "count", n)
	}
}

// take swaps the buffer for spare, and returns its records and those of the
// counts, and whether they are the last.
func (w *Writer) take(spare []Record, windowEnded bool) ([]Record, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	records := w.records
	w.records, w.bytes = spare, 0
	if windowEnded || w.closed {
		records = append(records, w.refused.close()...)
	}
	for tenant, n := range w.drops {
		records = append(records, Record{Time: time.Now(), Tenant: tenant, Act: Dropped, Outcome: Failed, Count: n})
	}
	clear(w.drops)
	return records, w.closed
}

// flush waits out an outage, while Write fills the other buffer.
func (w *Writer) flush(ctx context.Context, records []Record) {
	for tenant, records := range byTenant(records) {
		if last := records[len(records)-1]; last.Act == Dropped && ctx.Err() == nil {
			w.log.Log(ctx, w.dropping.Level(time.Minute), "dropped audit records", "tenant", tenant, "count", last.Count, "total", w.Dropped())
		}
		lost, err := write(ctx, w.store, tenant, workerLane, records)
		if err == nil {
			continue
		}
		w.log.Log(ctx, w.failing.Level(time.Minute), "could not store audit records", "tenant", tenant, "error", err)
		w.mu.Lock()
		for _, r := range lost {
			if r.Act != Dropped {
				w.dropped.Add(max(r.Count, 1))
			}
			w.noteDropsLocked(tenant, max(r.Count, 1))
		}
		w.mu.Unlock()
	}
}
