package store

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestFollowCarriesOnThroughAnOutageARestartAndAWipe(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	writer, link := provisioned(t, server.Connect()), server.Proxy()
	put := func(key, value string) {
		t.Helper()
		var data []byte
		if value != "" {
			data = []byte(value)
		}
		_, err := writer.Records.Bucket.Update(patient(t), key, nil, func([]byte) ([]byte, error) { return data, nil })
		must(t, err)
	}
	put("t.a", "1")
	put("t.b", "1")
	put("other.a", "1")

	seen, reader := make(chan string, 16), newStore(t, link.Connect())
	ctx, cancel := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer cancel()
	following.Go(func() {
		reader.Records.Follow(ctx, "t.*", Follower{Entry: func(e Entry) { seen <- e.Key + "=" + string(e.Value) }})
	})
	expect := func(want ...string) {
		t.Helper()
		for _, w := range want {
			if got := waittest.Receive(t, seen); got != w {
				t.Fatalf("got %s, want %s", got, w)
			}
		}
	}
	expect("t.a=1", "t.b=1")

	link.Cut()
	put("t.b", "")
	put("t.c", "1")
	link.Restore()
	expect("t.b=", "t.c=1")

	server.Restart()
	put("t.c", "2")
	expect("t.c=2")

	server.Wipe()
	writer = provisioned(t, server.Connect())
	put("t.a", "anew") // with the sequence that its old value had
	expect("t.a=anew")
}

// reads plays reads of a bucket to a follow. An entry is "key=value", and its
// version is its place in history, the order in which the store took them.
type reads struct {
	follow
	history []string
	passed  []string
	now     time.Time
}

func newReads(history ...string) *reads {
	r := &reads{history: history, now: time.Now()}
	r.follow = follow{known: map[string]version{}, Follower: Follower{Entry: func(e Entry) { r.passed = append(r.passed, e.Key+"="+string(e.Value)) }}}
	return r
}

func (r *reads) deliver(entries ...string) {
	for _, text := range entries {
		n := slices.Index(r.history, text) + 1
		key, value, _ := strings.Cut(text, "=")
		e := Entry{Key: key, Seq: uint64(n)}
		if value != "" {
			e.Value = []byte(value)
		}
		r.take(e, version{e.Seq, time.Unix(int64(n), 0)})
	}
	r.caughtUp(r.now)
}

func (r *reads) expect(t *testing.T, want ...string) {
	t.Helper()
	if slices.Sort(r.passed); !slices.Equal(r.passed, want) {
		t.Fatalf("passed on %q, want %q", r.passed, want)
	}
	r.passed = nil
}

// afterABreak returns a follow that has seen a changed, b removed and c added,
// and has then read the bucket as it was before all that.
func afterABreak(t *testing.T) *reads {
	r := newReads("a=1", "b=1", "same=1", "a=2", "b=", "c=1", "d=1")
	r.begin()
	r.deliver(r.history[:6]...)
	r.expect(t, "a=1", "a=2", "b=", "b=1", "c=1", "same=1")
	r.begin()
	r.deliver("a=1", "b=1", "same=1")
	r.expect(t)
	return r
}

func TestAReplicaThatIsBehindTakesNothingBack(t *testing.T) {
	r := afterABreak(t)
	r.deliver("a=2", "b=", "c=1", "d=1")
	r.caughtUp(r.now.Add(vanishGrace))
	r.expect(t, "d=1")
}

func TestAStoreThatWentBackIsBelievedAfterTheGrace(t *testing.T) {
	r := afterABreak(t)
	r.caughtUp(r.now.Add(vanishGrace - 1))
	r.expect(t)
	r.caughtUp(r.now.Add(vanishGrace))
	r.expect(t, "a=1", "b=1", "c=")

	r.begin()
	r.deliver("a=1", "b=1", "same=1")
	r.caughtUp(r.now.Add(vanishGrace))
	r.expect(t)
}
