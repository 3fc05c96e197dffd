package store

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	t.Parallel()
	b, ctx := provisioned(t, natstest.Start(t).Connect()), patient(t)
	var group errgroup.Group
	for range 8 {
		group.Go(func() error {
			_, err := b.State.Update(ctx, "k", nil, func(value []byte) ([]byte, error) { return append(slices.Clone(value), 'x'), nil })
			return err
		})
	}
	must(t, group.Wait())
	if e, err := b.State.Latest(ctx, "k"); string(e.Value) != "xxxxxxxx" {
		t.Errorf("8 updates left %q (%v)", e.Value, err)
	}
	if _, err := b.State.Swap(ctx, "k", []byte("late"), 0); !errors.Is(err, ErrConflict) {
		t.Errorf("a swap against an old sequence returned %v", err)
	}
}

// The link holds the write back until its sender has stopped waiting.
func TestUpdateSeesItsOwnWriteAfterALostAnswer(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	link := server.Proxy()
	b := provisioned(t, link.Connect())
	sent := b.Conn.Stats().OutMsgs
	link.Freeze()
	var shown []string
	done := make(chan error)
	go func() {
		_, err := b.State.Update(patient(t), "k", &Entry{}, func(value []byte) ([]byte, error) {
			if shown = append(shown, string(value)); value != nil {
				return nil, Unchanged
			}
			return []byte("once"), nil
		})
		done <- err
	}()
	must(t, Retry(patient(t), func() error {
		if b.Conn.Stats().OutMsgs < sent+2 {
			return errors.New("it has not yet asked again")
		}
		return nil
	}))
	link.Restore()
	must(t, waittest.Receive(t, done))
	if e, _ := b.State.Latest(patient(t), "k"); string(e.Value) != "once" || shown[len(shown)-1] != "once" {
		t.Errorf("the key has %q, and the change was shown %q", e.Value, shown)
	}
}

// The second write stands for one that a replica has shown, and that the leader has
// yet to apply.
func TestUpdateWaitsForALeaderThatIsBehindItsReader(t *testing.T) {
	t.Parallel()
	server, ctx := natstest.Start(t), patient(t)
	writer, b := provisioned(t, server.Connect()), newStore(t, server.Connect())
	seq, err := writer.Records.Swap(ctx, "k", []byte("old"), 0)
	must(t, err)
	var group errgroup.Group
	group.Go(func() error {
		_, err := b.Records.Bucket.Update(ctx, "k", &Entry{Value: []byte("new"), Seq: seq + 1}, func(value []byte) ([]byte, error) {
			if string(value) != "new" {
				return nil, fmt.Errorf("the change was shown %q", value)
			}
			return []byte("newer"), nil
		})
		return err
	})
	must(t, Retry(ctx, func() error {
		if b.Conn.Stats().InMsgs < 2 {
			return errors.New("it has not yet lost its swap and read the key")
		}
		return nil
	}))
	must(t, writer.Records.Put(ctx, "k", []byte("new")))
	must(t, group.Wait())
}

func TestARecordOfANewerFormatIsNotWritten(t *testing.T) {
	t.Parallel()
	b := provisioned(t, natstest.Start(t).Connect())
	must(t, b.Records.Put(patient(t), "t.s", fmt.Appendf(nil, `{"v":%d,"tenant":"t","name":"s","uid":"u"}`, RecordFormat+1)))
	_, err := b.Records.Update(patient(t), "t.s", nil, func(r *events.Record) (*events.Record, error) { return r, nil })
	if !errors.Is(err, ErrNewerFormat) {
		t.Errorf("the update returned %v", err)
	}
}

func TestProcessesProvisioningAtOnceAgreeOnOneStoreAndKey(t *testing.T) {
	t.Parallel()
	server, ctx := natstest.Start(t), patient(t)
	fleets, failures := make([]Fleet, 6), make([]error, 6)
	var group errgroup.Group
	for i := range fleets {
		b := newStore(t, server.Connect())
		group.Go(func() error {
			fleets[i], failures[i] = b.Provision(ctx, fmt.Sprint("key", i%2), 1, nil)
			return nil
		})
	}
	must(t, group.Wait())
	for i, fleet := range fleets {
		if right := fleet.KeyID == fmt.Sprint("key", i%2); fleet.KeyID != fleets[0].KeyID || right && failures[i] != nil || !right && !errors.Is(failures[i], ErrWrongKey) {
			t.Errorf("process %d got %+v (%v), and process 0 %+v", i, fleet, failures[i], fleets[0])
		}
	}
}
