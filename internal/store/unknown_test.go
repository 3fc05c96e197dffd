package store

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// laterRecord is what a later version might write: every object has an "x".
const laterRecord = `{"v":1,"tenant":"t","name":"s","uid":"u","x":{"n":12345678901234567890,"s":"<é>"},
	"Owner":"w","error":"e","specSum":"a","view":{"x":1},"retry":{"attempt":1,"x":1},
	"refresh":{"x":1},"reconnect":{"asked":1,"done":1,"error":{"code":"busy","message":"m","x":1}},
	"catalog":{"digest":"d","x":1,"body":{"sum":"1","x":1}},
	"held":{"":{"x":1,"body":{"sum":"2"}},"a.b":{"x":1,"body":{"sum":"3"}}},
	"events":[{"id":"u-1","x":1},{"id":"u-2","x":2,"body":{"x":1}}]}`

func TestAWriteKeepsUnknownFieldsForAsLongAsWhatTheyBelongTo(t *testing.T) {
	t.Parallel()
	b := provisioned(t, natstest.Start(t).Connect())
	paths := []string{
		"x", "view.x", "retry.x", "refresh.x", "reconnect.error.x", "catalog.x", "catalog.body.x", "held..x", `held.a\.b.x`,
		`events.#(id=="u-1").x`, `events.#(id=="u-2").x`, `events.#(id=="u-2").body.x`,
	}
	const allButEvents = `x view.x retry.x refresh.x reconnect.error.x catalog.x catalog.body.x held..x held.a\.b.x`
	for name, c := range map[string]struct {
		change func(*events.Record)
		gone   string
	}{
		"changed fields":  {func(r *events.Record) { r.Retry.Attempt++; r.Refresh.Asked++; r.Catalog.Body.Key = "k" }, ""},
		"cleared fields":  {func(r *events.Record) { r.Owner, r.Error, r.Retry = "", "", nil; delete(r.Held, "") }, "retry.x held..x"},
		"a new catalog":   {func(r *events.Record) { r.Catalog.Body.Sum = "9" }, "catalog.x catalog.body.x"},
		"a new error":     {func(r *events.Record) { r.Reconnect.Error = events.Errorf(events.Busy, "new") }, "reconnect.error.x"},
		"a new spec":      {func(r *events.Record) { r.SpecSum = "b" }, "view.x"},
		"an event is out": {func(r *events.Record) { r.Events = append(r.Events[1:], events.Event{ID: "u-3"}) }, `events.#(id=="u-1").x`},
		"a tombstone":     {func(r *events.Record) { r.Removed = true }, allButEvents},
		"a new UID":       {func(r *events.Record) { r.UID = "v" }, allButEvents},
	} {
		must(t, b.Records.Put(patient(t), "t.s", []byte(laterRecord)))
		first, err := b.Records.Update(patient(t), "t.s", nil, func(r *events.Record) (*events.Record, error) { c.change(r); return r, nil })
		must(t, err)
		// The second write reads nothing, as an owner's does not.
		second, err := b.Records.Update(patient(t), "t.s", &first, func(r *events.Record) (*events.Record, error) { r.Writes++; return r, nil })
		must(t, err)
		entry, err := b.Records.Latest(patient(t), "t.s")
		must(t, err)
		for _, path := range paths {
			want := gjson.Get(laterRecord, path).Raw
			if want == "" {
				t.Fatalf("the record has no %s", path)
			} else if strings.Contains(" "+c.gone+" ", " "+path+" ") {
				want = ""
			}
			if got := gjson.GetBytes(entry.Value, path).Raw; got != want {
				t.Errorf("after %s, %s is %q, want %q", name, path, got, want)
			}
		}
		read, err := DecodeStored(entry)
		must(t, err)
		if diff := cmp.Diff(second.Record, read.Record); diff != "" {
			t.Errorf("after %s, the known fields differ (-written +read):\n%s", name, diff)
		}
		if event, err := read.EncodeEvent(events.Event{ID: "u-2"}); err != nil || gjson.GetBytes(event, "x").Int() != 2 {
			t.Errorf("after %s, the event is sent as %s, %v", name, event, err)
		}
	}
}

func TestOnlyARecordWithAnUnknownFieldKeepsItsBytes(t *testing.T) {
	for _, size := range []int{1, 2 * usualRecordBytes} {
		value, err := json.Marshal(events.Record{Tenant: "t", Name: "s", UID: "u", Error: strings.Repeat("e", size), Retry: &events.Retry{}})
		must(t, err)
		known, err := DecodeStored(Entry{Key: "t.s", Value: value})
		must(t, err)
		later, err := DecodeStored(Entry{Key: "t.s", Value: []byte(strings.Replace(string(value), `"attempt"`, `"x":1,"attempt"`, 1))})
		must(t, err)
		if known.source != "" || later.source == "" {
			t.Errorf("with an error of %d bytes, %d are kept of a known record and %d of a later one", size, len(known.source), len(later.source))
		}
		cleared := later.Record.Clone()
		cleared.Retry = nil
		if next, _, err := later.followedBy(cleared); err != nil || next.source != "" {
			t.Errorf("%d bytes are kept after the field has gone: %v", len(next.source), err)
		}
	}
}

func TestTheFleetAndTheFloorKeepUnknownFields(t *testing.T) {
	t.Parallel()
	b, ctx := provisioned(t, natstest.Start(t).Connect()), patient(t)
	must(t, b.State.Put(ctx, fleetKey, []byte(`{"v":1,"store":"old","keyId":"key","x":1}`)))
	must(t, b.State.Put(ctx, floorKey, []byte(`{"v":1,"revision":1,"x":1}`)))
	must(t, errors.Join(b.State.renewID(ctx), b.State.RaiseRevisionFloor(ctx, 2)))
	for key, old := range map[string]string{fleetKey: `"old"`, floorKey: `"revision":1`} {
		if e, err := b.State.Latest(ctx, key); err != nil || !strings.Contains(string(e.Value), `"x":1`) || strings.Contains(string(e.Value), old) {
			t.Errorf("%s is %s, %v", key, e.Value, err)
		}
	}
	must(t, b.State.Put(ctx, floorKey, []byte(`{"v":2,"revision":1}`)))
	if err := b.State.RaiseRevisionFloor(ctx, 2); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("raising a floor of a newer format: %v", err)
	}
}
