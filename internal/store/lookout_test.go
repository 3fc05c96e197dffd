package store

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// followTenant returns the changes of a tenant's records, once they have been read.
func followTenant(t *testing.T, s *Store, tenant string) <-chan string {
	seen, synced := make(chan string, 16), make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	t.Cleanup(cancel)
	following.Go(func() {
		s.Records.FollowTenant(ctx, tenant, Follower{
			Entry:  func(e Entry) { seen <- e.Key + "=" + string(e.Value) },
			Synced: sync.OnceFunc(func() { close(synced) }),
		})
	})
	waittest.Receive(t, synced)
	return seen
}

// crowded returns a lookout that has all the loud reads that it allows.
func crowded(t *testing.T, s *Store) *Lookout {
	l := s.Records.StartLookout()
	t.Cleanup(l.Close)
	for range fewTenants {
		l.enter("loud")
	}
	return l
}

func TestAQuietTenantGetsOnlyItsRecordsThroughARestartAndWithoutItsLookout(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	s := provisioned(t, server.Connect())
	lookout := crowded(t, s)
	seen := followTenant(t, s, "t")
	for i, event := range []func(){func() {}, server.Restart, lookout.Close} {
		event()
		for _, key := range []string{"other.a", "t.a"} {
			must(t, Retry(patient(t), func() error { return s.Records.Put(t.Context(), key, fmt.Append(nil, i)) }))
		}
		if got, want := waittest.Receive(t, seen), fmt.Sprint("t.a=", i); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestTheLookoutAlarmsOnlyAReadThatMissesAWrite(t *testing.T) {
	t.Parallel()
	s := provisioned(t, natstest.Start(t).Connect())
	l := crowded(t, s)
	// It is not run, since each of its own breaks alarms every read.
	l.started = true
	missing, current, other := l.enter("t"), l.enter("t"), l.enter("other")
	missing.took(7)
	current.took(8)
	for _, seq := range []uint64{7, 8} {
		l.written(Message{Subject: s.Records.Subject("t.a"), Seq: seq})
	}
	waittest.Receive(t, missing.alarm.Done())
	if current.alarm.Err() != nil || other.alarm.Err() != nil {
		t.Errorf("the alarm of one that has the write: %v; of another tenant: %v", current.alarm.Err(), other.alarm.Err())
	}
}

func TestAWriteHasAQuietConsumerCheckedIfItsReaderLacksIt(t *testing.T) {
	t.Parallel()
	s := provisioned(t, natstest.Start(t).Connect())
	l := crowded(t, s)
	stuck := l.enter("t")
	waittest.Receive(t, stuck.alarm.Done()) // as the lookout begins to hear
	deaf := l.enter("t")
	must(t, s.Records.Put(patient(t), "t.a", []byte("1")))
	waittest.Receive(t, deaf.alarm.Done())

	checks := make(chan *nats.Msg, 64)
	_, err := s.Conn.ChanSubscribe("$JS.API.CONSUMER.INFO.>", checks)
	must(t, err)
	followTenant(t, s, "idle")
	l.written(Message{Subject: s.Records.Subject("idle.a"), Seq: 99})
	if got := waittest.Receive(t, checks).Subject; !strings.Contains(got, s.Records.Stream()) {
		t.Errorf("it asked %s", got)
	}
}

func TestClientsOfOneStoreShareARosterUntilTheLastLeaves(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	s, changes := provisioned(t, server.Connect()), make(chan struct{}, 16)
	subscriptions := func() int { return s.Conn.NumSubscriptions() }
	before := subscriptions()
	first, leaveFirst, err := s.Beats.Share(patient(t), func(bool) {})
	must(t, err)
	second, leaveSecond, err := s.Beats.Share(patient(t), func(changed bool) {
		if changed {
			changes <- struct{}{}
		}
	})
	must(t, err)
	apart, leaveApart, err := newStore(t, server.Connect()).Beats.Share(patient(t), func(bool) {})
	must(t, err)
	leaveApart()
	if first != second || first == apart {
		t.Errorf("one store has the rosters %p and %p, and another %p", first, second, apart)
	}
	leaveFirst()
	for _, gone := range []bool{false, true} {
		must(t, s.Beats.Send(patient(t), events.Worker{ID: "w", Gone: gone}))
		waittest.Receive(t, changes)
	}
	waittest.Until(t, "the worker has left", func() bool { return second.Left("w") })
	leaveSecond()
	if n := subscriptions(); n != before {
		t.Errorf("%d subscriptions are left of %d", n, before)
	}
}
