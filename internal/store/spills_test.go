package store

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestASpillsKeyKeepsItsFormat(t *testing.T) {
	s := Spill{Owner: "o", ID: "i", Expires: time.Unix(7, 0), Size: 9, chunks: 2}
	if got := s.body().chunk(1); got != "spill.o.i.7000000000-9-2.1" {
		t.Error(got)
	}
}

func TestSpillsKeepToTheirCapsAndMakeWayForTasks(t *testing.T) {
	t.Parallel()
	ctx, s := patient(t), newStore(t, natstest.Start(t).Connect())
	s.MaxBytes = LeastMaxBytes
	_, err := s.Provision(ctx, "key", 1, nil)
	must(t, err)
	key, err := seal.Parse(seal.Generate())
	must(t, err)
	limit, err := s.Tasks.Limit(ctx)
	must(t, err)

	data := bytes.Repeat([]byte("x"), int(limit/20)) // two for a caller, and five in all
	put := func(caller, id string, data []byte, ttl time.Duration) error {
		return s.Spills.Put(ctx, key, Spill{Owner: SpillOwner(key, "t", caller), ID: id, Expires: time.Now().Add(ttl), Size: len(data)}, data, time.Minute)
	}
	expect := func(what string, want map[string]bool) {
		t.Helper()
		for id, kept := range want {
			got, err := s.Spills.Read(ctx, key, SpillOwner(key, "t", id[:1]), id, func(int) error { return nil })
			if kept && !bytes.Equal(got, data) || !kept && !errors.Is(err, ErrNoTaskBody) {
				t.Errorf("%s: %s has %d bytes and error %v", what, id, len(got), err)
			}
		}
	}
	for _, id := range []string{"a1", "b1", "b1", "b1", "b2"} {
		must(t, put(id[:1], id, data, time.Hour))
	}
	expect("a repeat takes no room", map[string]bool{"a1": true, "b1": true, "b2": true})
	for _, id := range []string{"b3", "b4", "c1", "d1", "e1"} {
		must(t, put(id[:1], id, data, time.Hour))
	}
	expect("whoever has most gives way", map[string]bool{"a1": true, "b1": false, "b2": false, "b3": false, "b4": true, "c1": true, "d1": true, "e1": true})
	if err := put("a", "a2", make([]byte, limit/7), time.Hour); !errors.Is(err, ErrNoSpillRoom) {
		t.Errorf("a result over a caller's cap: %v", err)
	}
	must(t, put("f", "f1", data[:1], -time.Second))
	_, err = s.Tasks.RemoveCallers(ctx, key, "t", "c")
	must(t, err)
	expect("expired or removed", map[string]bool{"f1": false, "c1": false, "e1": true})

	for i := range 18 {
		_, err := s.Tasks.WriteBody(ctx, key, fmt.Sprint(i), data)
		must(t, err)
	}
	expect("tasks need the room", map[string]bool{"e1": false})
	if err := put("a", "a3", data, time.Hour); !errors.Is(err, ErrNoSpillRoom) {
		t.Errorf("a result beside that many tasks: %v", err)
	}
}
