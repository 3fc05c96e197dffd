package workers_test

import (
	"maps"
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
)

func TestATokenCannotFillTheAuditStreamWithRefusals(t *testing.T) {
	a, f, s := startAPIAgent(t, "echo")
	st, err := store.New(a.nc, "")
	if err != nil {
		t.Fatal(err)
	}
	hourly := access.Rate{Count: 1, Per: time.Hour}
	for _, token := range []access.Token{
		{Caller: "slow reader", Role: access.Read, Rate: hourly},
		{Caller: "reader", Role: access.Read},
		{Caller: "slow admin", Role: access.Admin, Rate: hourly},
	} {
		bearer := a.token(f, token)
		for range 100 {
			a.next(a.send("call", `{"token":%q,"server":"s","tool":"echo"}`, bearer))
			a.next(a.send("refresh", `{"token":%q,"server":"s"}`, bearer))
		}
	}
	f.Worker.Shutdown(fleettest.Context(t))

	records, calls := map[string]int{}, map[string]uint64{}
	if err := audit.Read(fleettest.Context(t), st, audit.Query{}, func(r audit.Record) bool {
		if r.Caller != "" {
			records[r.Caller]++
			calls[r.Caller] += max(r.Count, 1)
		}
		return true
	}); err != nil {
		t.Fatal(err)
	}
	if want := map[string]int{"slow reader": 3, "reader": 6, "slow admin": 3}; !maps.Equal(records, want) {
		t.Errorf("the records are %v, want %v", records, want)
	}
	if want := map[string]uint64{"slow reader": 100, "reader": 100, "slow admin": 100}; !maps.Equal(calls, want) || s.Counts().Listings != 1 {
		t.Errorf("they count %v calls, want %v; the server was listed %d times", calls, want, s.Counts().Listings)
	}
}
