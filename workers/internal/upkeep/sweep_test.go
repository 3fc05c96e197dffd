package upkeep_test

import (
	"slices"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/workers"
	"github.com/toolberth/toolberth/workers/internal/upkeep"
)

func TestTheSweepTakesOnlyWhatWasGarbageTwice(t *testing.T) {
	t.Parallel()
	ctx, nc, key := t.Context(), natstest.Start(t).Connect(), seal.Generate()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := workers.Start(ctx, nc, workers.Options{Key: key})
	check(err)
	defer w.Shutdown(ctx)
	c, err := client.New(ctx, nc, client.Options{Key: key})
	check(err)
	defer c.Close()
	s := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	_, err = c.Apply(ctx, []events.Spec{{Name: "s", Hold: true, Endpoint: s.Endpoint(events.HTTP)}}, client.ApplyOptions{})
	check(err)
	_, err = c.Refresh(ctx, "s")
	check(err)
	server, err := c.Refresh(ctx, "s") // the first one's events, and its index entry, are out by now
	check(err)
	st, err := store.New(nc, "")
	check(err)
	sealKey, err := seal.Parse(key)
	check(err)
	sweeper := &upkeep.Sweeper{Store: st, Key: sealKey, Mirrored: func(key events.Key) store.Stored {
		stored, err := st.Records.Read(ctx, key)
		check(err)
		return stored
	}}
	keys := func() []string {
		bodies, err := st.Bodies.Keys(ctx, ">")
		check(err)
		secrets, err := st.State.Keys(ctx, "secret.>")
		check(err)
		return slices.Sorted(slices.Values(append(bodies, secrets...)))
	}
	needed := keys()

	prefix := store.BodyPrefix(server.Record())
	check(st.Bodies.Put(ctx, prefix+".sealed.1-superseded.0", []byte("x")))
	check(st.Bodies.Put(ctx, "default.s.olduid.1.1-late.0", []byte("x")))
	check(st.State.Put(ctx, "secret.default.gone.uid.grant", []byte("x")))
	suspects := sweeper.Sweep(ctx, nil)
	if got := keys(); len(needed) != 3 || len(got) != 6 {
		t.Fatalf("after one look: %q; needed: %q", got, needed)
	}
	if sweeper.Sweep(ctx, suspects); !slices.Equal(keys(), needed) {
		t.Fatalf("after two: %q, want %q", keys(), needed)
	}
}
