package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
)

// BeatInterval is the time between a worker's heartbeats.
const BeatInterval = 500 * time.Millisecond

// Beats is the stream of the workers' heartbeats.
type Beats struct {
	Stream
	echo  string // what the subjects start with on which stored beats are sent again
	inUse *rosterInUse
}

// Send stores a heartbeat. Its success proves that the store has a quorum.
func (b Beats) Send(ctx context.Context, w events.Worker) error {
	w.Format = beatFormat
	body, err := json.Marshal(w)
	if err != nil {
		return err
	}
	_, err = b.Publish(ctx, w.ID, body)
	return err
}

// Hear passes every heartbeat from now on to hear, until the subscription
// that it returns is ended.
func (b Beats) Hear(hear func(events.Worker)) (*nats.Subscription, error) {
	return b.link.conn.Subscribe(b.echo+"*", func(msg *nats.Msg) { decodeBeat(msg.Data, hear) })
}

// Read passes each worker's last heartbeat, if it is recent, to hear.
func (b Beats) Read(ctx context.Context, hear func(events.Worker)) error {
	seen := map[string]bool{}
	for seq := uint64(1); ; {
		m, err := b.next(ctx, "*", seq)
		// Meeting a worker twice means that the walk has passed every beat that
		// was there at its start.
		if err != nil || m.Seq == 0 || seen[m.Subject] {
			return err
		}
		seen[m.Subject], seq = true, m.Seq+1
		decodeBeat(m.Data, hear)
	}
}

func decodeBeat(data []byte, hear func(events.Worker)) {
	var w events.Worker
	if json.Unmarshal(data, &w) == nil && w.ID != "" && events.Token(w.ID) == w.ID {
		hear(w)
	}
}
