package audit

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func provision(tb testing.TB, nc *nats.Conn) *store.Store {
	b, err := store.New(nc, "")
	if err == nil {
		_, err = b.Provision(tb.Context(), "key", 1, nil)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return b
}

// read returns the records that a query finds, up to the one for which last holds.
func read(t *testing.T, b *store.Store, q Query, last func(Record) bool) (records []Record) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	q.Follow = last != nil
	if err := Read(ctx, b, q, func(r Record) bool {
		records = append(records, r)
		return last == nil || !last(r)
	}); err != nil {
		t.Fatalf("after %d records: %v", len(records), err)
	}
	return records
}

func call(tenant string, n int) Record {
	return Record{Tenant: tenant, Caller: "alice", Act: "tools/call", Server: "s", Name: strconv.Itoa(n), Outcome: OK}
}

func TestWriterBatchesAndKeepsEachTenantsOrder(t *testing.T) {
	t.Parallel()
	b := provision(t, natstest.Start(t).Connect())
	w, before := NewWriter(b, nil), b.Conn.Stats().OutMsgs
	const each = 2000
	tenants := []string{"acme", "a.b *"}
	var writers sync.WaitGroup
	for _, tenant := range tenants {
		writers.Go(func() {
			for i := range each {
				w.Write(call(tenant, i))
			}
		})
	}
	writers.Wait()
	read(t, b, Query{Tenant: "acme"}, func(r Record) bool { return r.Name == strconv.Itoa(each-1) })
	w.Close()
	if sent := b.Conn.Stats().OutMsgs - before; sent > each/10 || w.Dropped() != 0 {
		t.Errorf("%d messages, %d drops", sent, w.Dropped())
	}
	for _, tenant := range tenants {
		records := read(t, b, Query{Tenant: tenant}, nil)
		for i, r := range records {
			if r.Name != strconv.Itoa(i) || r.Tenant != tenant || r.Time.IsZero() {
				t.Fatalf("record %d of %s is %+v", i, tenant, r)
			}
		}
		if len(records) != each {
			t.Errorf("%s has %d records", tenant, len(records))
		}
	}
}

func TestCloseStoresWhatIsQueued(t *testing.T) {
	t.Parallel()
	b := provision(t, natstest.Start(t).Connect())
	want := call("acme", 1)
	want.Time, want.Duration, want.Worker, want.Arguments = time.Now(), 1500, "w1", `{"z":18446744073709551615,"a":1.10}`
	w := NewWriter(b, nil)
	w.Write(want)
	w.Close()
	if diff := cmp.Diff([]Record{want}, read(t, b, Query{}, nil)); diff != "" {
		t.Error(diff)
	}
	w.Write(want)
	if w.Close(); w.Dropped() != 1 {
		t.Errorf("a record written after Close counts as %d drops", w.Dropped())
	}
}

func TestOutageDropsAreCountedInTheStream(t *testing.T) {
	t.Parallel()
	proxy := natstest.Start(t).Proxy()
	b := provision(t, proxy.Connect())
	w := NewWriter(b, nil)
	defer w.Close()
	proxy.Freeze()
	const written = 2*maxRecords + 100
	for i := range written {
		w.Write(call("acme", i))
	}
	if w.Dropped() < 100 {
		t.Fatalf("only %d were dropped, so the buffer is not bounded", w.Dropped())
	}
	proxy.Restore()
	var kept, dropped uint64
	read(t, b, Query{Tenant: "acme"}, func(r Record) bool {
		if dropped += r.Count; r.Act != Dropped {
			kept++
		}
		return kept+dropped >= written
	})
	if dropped != w.Dropped() || kept+dropped != written {
		t.Errorf("the stream has %d records and %d drops of %d; the writer counts %d drops", kept, dropped, written, w.Dropped())
	}
}

func TestPayloadsCountTowardTheBound(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	w := NewWriter(provision(t, server.Connect()), nil)
	server.Stop()
	r := call("acme", 0)
	r.Result = events.Raw(strings.Repeat("1", MaxPayload))
	const written = 2*maxBytes/MaxPayload + 10
	for range written {
		w.Write(r)
	}
	if w.Dropped() == 0 {
		t.Error("nothing was dropped")
	}
	if w.Close(); w.Dropped() != written {
		t.Errorf("closing with NATS away counts %d drops, want all %d", w.Dropped(), written)
	}
}

func TestOddRecordsCostOnlyTheirPayload(t *testing.T) {
	t.Parallel()
	b := provision(t, natstest.Start(t, natstest.MaxPayload(8<<10)).Connect())
	text := func(n int) events.Raw { return events.Raw(`"` + strings.Repeat("x", n-2) + `"`) }
	records := []Record{
		{Arguments: text(MaxPayload + 1), Result: "1"},
		{Arguments: "{not json"},
		{Arguments: text(10_000)},
		{Arguments: text(5000)},
		{Arguments: text(5000), Name: "x" + strings.Repeat("é", maxText)},
	}
	for i := range records {
		records[i].Tenant = "acme"
	}
	if err := Log(t.Context(), b, records...); err != nil {
		t.Fatal(err)
	}
	got := read(t, b, Query{}, nil)
	for i, want := range []events.Raw{`{"omittedBytes":16385}`, `{"omittedBytes":9}`, `{"omittedBytes":10000}`, text(5000), text(5000)} {
		if got[i].Arguments != want {
			t.Errorf("record %d has arguments %.40s", i, got[i].Arguments)
		}
	}
	if name := got[4].Name; got[0].Result != "1" || len(name) > maxText+len("…") || strings.ContainsRune(name, utf8.RuneError) {
		t.Errorf("result %q, name %q", got[0].Result, name)
	}
}

func TestReadTakesTheTenantFromTheSubjectAndSkipsJunk(t *testing.T) {
	t.Parallel()
	b := provision(t, natstest.Start(t).Connect())
	for _, data := range []string{"junk", `{"v":2,"new":1,"records":[{"tenant":"other","act":"apply","new":1}]}`} {
		if _, err := b.Audit.Publish(t.Context(), "acme.admin", []byte(data)); err != nil {
			t.Fatal(err)
		}
	}
	skipped := 0
	got := read(t, b, Query{Skipped: func(error) { skipped++ }}, nil)
	if diff := cmp.Diff([]Record{{Tenant: "acme", Act: Apply}}, got); diff != "" || skipped != 1 {
		t.Errorf("%d skipped; %s", skipped, diff)
	}
	if got := read(t, b, Query{Since: time.Now().Add(time.Hour)}, nil); len(got) != 0 {
		t.Errorf("Since let through %+v", got)
	}
}

func TestLogOutlastsItsContext(t *testing.T) {
	t.Parallel()
	b := provision(t, natstest.Start(t).Connect())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Log(ctx, b, call("acme", 0)); err != nil || len(read(t, b, Query{}, nil)) != 1 {
		t.Errorf("the record was not stored: %v", err)
	}
}

func TestOutcomeQuotesNoError(t *testing.T) {
	t.Parallel()
	for want, err := range map[string]error{OK: nil, Failed: errors.New("secret"), "busy": fmt.Errorf("x: %w", events.Errorf(events.Busy, "secret"))} {
		if got := Outcome(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// BenchmarkWrite empties the buffer itself, so that it times queueing and not dropping.
func BenchmarkWrite(b *testing.B) {
	w, r := &Writer{}, call("acme", 0)
	b.ReportAllocs()
	for b.Loop() {
		if w.Write(r); len(w.records) == maxRecords {
			w.take(w.records[:0], false)
		}
	}
}

func TestRefusalsBeyondTheFirstFewAreOnlyCounted(t *testing.T) {
	t.Parallel()
	b := provision(t, natstest.Start(t).Connect())
	w := NewWriter(b, nil)
	for i := range 100 {
		for _, outcome := range []string{"denied", "busy", OK} {
			r := call("acme", i)
			r.Outcome = outcome
			w.Write(r)
		}
	}
	w.Write(Record{Tenant: "acme", Caller: "bob", Act: "tools/call", Outcome: "denied"})
	w.Close()
	got := map[string]uint64{}
	for _, r := range read(t, b, Query{}, nil) {
		got[r.Caller+" "+r.Act+" "+r.Outcome] += max(r.Count, 1)
	}
	if diff := cmp.Diff(map[string]uint64{
		"alice tools/call ok": 100, "bob tools/call denied": 1,
		"alice tools/call denied": 5, "alice refused denied": 95, "alice tools/call busy": 1, "alice refused busy": 99,
	}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
