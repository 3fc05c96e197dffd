package store

import (
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// NATS disconnects a client that falls 64 MiB behind, with all its calls.
func TestATailOfLargeMessagesAsksForLittleAtATime(t *testing.T) {
	t.Parallel()
	const count, size = 96, 256 << 10
	b, ctx := provisioned(t, natstest.Start(t).Connect()), patient(t)
	for range count {
		must(t, Retry(ctx, func() error {
			_, err := b.Audit.Publish(ctx, "acme.worker", make([]byte, size))
			return err
		}))
	}
	handled, ahead := 0, 0
	must(t, b.Audit.Tail(ctx, Tail{Filter: ">", Stop: true}, func(Message) bool {
		must(t, b.Conn.Flush()) // what has been sent arrives
		handled++
		ahead = max(ahead, int(b.Conn.Stats().InBytes)-handled*size)
		return true
	}))
	if handled < count || ahead > 12<<20 {
		t.Errorf("%d of %d messages came, up to %d MiB ahead of their reader", handled, count, ahead>>20)
	}
}
