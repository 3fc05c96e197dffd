package gatewaybus

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func storeOn(t *testing.T, server *natstest.Server) *store.Store {
	s, err := store.New(server.Connect(), "")
	check(t, err)
	return s
}

func join(t *testing.T, server *natstest.Server, fleetKey string) *Bus {
	key, err := seal.Parse(fleetKey)
	check(t, err)
	b, err := Open(storeOn(t, server), key, nil)
	check(t, err)
	t.Cleanup(b.Close)
	return b
}

func TestNotesKeepTheirFormat(t *testing.T) { goldentest.Pin[note](t, "note") }

func TestOnlyAHolderOfTheKeyIsHeard(t *testing.T) {
	t.Parallel()
	server, key := natstest.Start(t), seal.Generate()
	a, b, stranger := join(t, server, key), join(t, server, key), join(t, server, seal.Generate())
	var heard atomic.Int32
	a.Handle("topic", func(_ context.Context, message []byte, _ func([]byte)) []byte {
		heard.Add(1)
		return message
	})
	waittest.Until(t, "the gateways meet", b.Any)

	stranger.Tell(t.Context(), "topic", []byte("forged"))
	check(t, stranger.link.Conn.Publish(stranger.subject(everyone), link.Pack(note{Format: noteFormat, From: "X", State: serving, Topic: "topic"}, "plain")))
	if _, err := stranger.Call(t.Context(), link.Call{Gateway: a.ID(), Topic: "topic"}); !errors.Is(err, events.Denied) {
		t.Errorf("a stranger's call: %v", err)
	}
	if answers := b.Tell(t.Context(), "topic", []byte("true")); len(answers) != 1 || string(answers[0]) != "true" || heard.Load() != 1 || stranger.Any() {
		t.Errorf("%d messages were heard, and the answers are %q", heard.Load(), answers)
	}
	for _, gateway := range []string{"", "any", ">", "*" + a.ID()[1:]} {
		if _, err := b.Call(t.Context(), link.Call{Gateway: gateway, Topic: "topic"}); !errors.Is(err, link.ErrGone) {
			t.Errorf("a call to %q: %v", gateway, err)
		}
	}
}

func TestAGatewayThatDrainsLeavesOrDiesIsNotCountedOn(t *testing.T) {
	t.Parallel()
	server, key := natstest.Start(t), seal.Generate()
	a := join(t, server, key)
	for how, end := range map[string]func(*Bus){
		"drains": (*Bus).Drain,
		"leaves": (*Bus).Close,
		"dies": func(b *Bus) {
			b.link.Conn.Close()
			a.Tell(t.Context(), "", nil)
		},
	} {
		b := join(t, server, key)
		waittest.Until(t, "the gateways meet", a.Any)
		end(b)
		waittest.Until(t, "one that "+how+" is known to", func() bool { return !a.Any() })
	}
}

func TestSessionsLeaveALimitedStoreRoomForTokens(t *testing.T) {
	t.Parallel()
	s := storeOn(t, natstest.Start(t))
	s.MaxBytes = store.LeastMaxBytes
	_, err := s.Provision(t.Context(), "key", 1, nil)
	check(t, err)
	records, value := NewRecords(s), make([]byte, 32<<10)
	first, err := records.Swap(t.Context(), "first", value, 0, time.Hour)
	for n := 0; err == nil; n++ {
		_, err = records.Swap(t.Context(), strconv.Itoa(n), value, 0, time.Hour)
	}
	used, limit, _ := s.State.Usage(t.Context())
	if !errors.Is(err, link.ErrNoRoom) || used < limit/4 || used > limit/2 {
		t.Fatalf("sessions stopped at %d bytes of %d: %v", used, limit, err)
	}
	_, err = records.Swap(t.Context(), "first", value, first, time.Hour)
	check(t, err)
}

func TestTheStoreDropsARecordThatNoGatewayKeeps(t *testing.T) {
	t.Parallel()
	s := storeOn(t, natstest.Start(t))
	_, err := s.Provision(t.Context(), "key", 1, nil)
	check(t, err)
	records := NewRecords(s)
	seq, err := records.Swap(t.Context(), "name", []byte("x"), 0, time.Second)
	check(t, err)
	waittest.Until(t, "it goes", func() bool {
		value, _, err := records.Get(t.Context(), "name")
		return err == nil && value == nil
	})
	if _, err := records.Swap(t.Context(), "name", []byte("x"), seq, time.Second); !errors.Is(err, link.ErrConflict) {
		t.Errorf("writing it again: %v", err)
	}
}
