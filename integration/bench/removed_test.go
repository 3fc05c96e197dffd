//go:build bench && unix

package bench_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// BenchmarkRemovedNames measures what NATS, here in this process, keeps for each name that was
// registered and removed: while it has the name's events, and for good.
func BenchmarkRemovedNames(b *testing.B) {
	const names = 5000
	ctx, s := b.Context(), must(store.New(natstest.Start(b).Connect(), ""))
	must(s.Provision(ctx, "key", 1, nil))
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	heap := func() float64 {
		time.Sleep(15 * time.Second) // NATS lets go of its files' contents after 10 s
		runtime.GC()
		runtime.GC() // and pools of them at the second
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	base := heap()
	for i := range names {
		key := events.KeyOf(events.DefaultTenant, fmt.Sprint("passing-", i))
		check(s.Records.Put(ctx, string(key), []byte("{}")))
		for _, typ := range []events.Type{events.Connected, events.CatalogUpdated, events.Removed} {
			must(s.Events.Publish(ctx, string(key)+"."+string(typ), make([]byte, 300)))
		}
		check(s.Records.Put(ctx, string(key), nil))
	}
	withEvents, began := heap(), time.Now()
	for _, key := range must(s.KeysWithEvents(ctx)) {
		check(s.DropEvents(ctx, key, began))
	}
	took := time.Since(began)
	if left := must(s.KeysWithEvents(ctx)); len(left) > 0 {
		b.Fatalf("%d names still have events", len(left))
	}
	stored, _, err := s.Records.Usage(ctx)
	check(err)
	printTable(fmt.Sprintf("Each of %d removed names", names),
		[]string{"Heap with its events, bytes", "Heap with only its marker", "The marker on disk", "Dropping its events, ms"},
		[]string{figure((withEvents - base) / names), figure((heap() - base) / names), figure(float64(stored) / names), figure(milliseconds(took) / names)})
}
