package gatewaybus

import (
	"context"
	"maps"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	noteFormat = 1
	// everyone stands for a gateway's ID in the subject of a note to all.
	everyone = "all"
	// answerWait is how long Tell waits for a gateway. One that is later is still told of
	// everything, but is not waited for until it has been heard again.
	answerWait = time.Second
	// maxHandling bounds the notes in hand. The rest wait in the subscription's queue.
	maxHandling = 1024
)

// state is what a gateway is doing. It only ever moves on.
type state int

const (
	serving state = iota + 1
	draining
	gone
)

// note is the head of a message to all gateways, or of an answer to one.
type note struct {
	Format int    `json:"v"`
	From   string `json:"from"`
	State  state  `json:"state"`
	// Number pairs an answer with its note.
	Number uint64 `json:"number,omitempty"`
	Topic  string `json:"topic,omitempty"`
}

// hearing is one Tell that waits for answers.
type hearing struct {
	silent  map[string]state
	answers [][]byte
	done    chan struct{} // closed once none is silent
}

func (h *hearing) heard(gateway string) {
	if _, awaited := h.silent[gateway]; !awaited {
		return
	}
	delete(h.silent, gateway)
	if len(h.silent) == 0 {
		close(h.done)
	}
}

// Any reports whether another gateway is known to be taking requests.
func (b *Bus) Any() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range b.others {
		if s == serving {
			return true
		}
	}
	return false
}

// Tell sends a message to all gateways, and returns their answers.
func (b *Bus) Tell(ctx context.Context, topic string, message []byte) [][]byte {
	b.mu.Lock()
	b.told++
	number, h := b.told, &hearing{silent: maps.Clone(b.others), done: make(chan struct{})}
	alone := len(h.silent) == 0
	b.waiting[number] = h
	b.mu.Unlock()

	late := false
	if b.send(everyone, note{Number: number, Topic: topic}, message) && !alone {
		select {
		case <-h.done:
		case <-ctx.Done():
		case <-time.After(answerWait):
			late = true
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.waiting, number)
	if late {
		maps.DeleteFunc(b.others, func(gateway string, _ state) bool { return h.silent[gateway] != 0 })
	}
	return h.answers
}

// announce tells all of this gateway's state. Their answers make them known here.
func (b *Bus) announce(s state) {
	b.mu.Lock()
	b.state = max(b.state, s)
	b.mu.Unlock()
	b.send(everyone, note{}, nil)
}

func (b *Bus) subject(to string) string { return b.link.Subject("note." + to) }

// send reports whether the note went out. None does while NATS is away, since it would be
// delivered when it is no longer true.
func (b *Bus) send(to string, n note, body []byte) bool {
	b.mu.Lock()
	n.Format, n.From, n.State = noteFormat, b.id, b.state
	b.mu.Unlock()
	subject := b.subject(to)
	return b.link.Conn.IsConnected() && b.link.Conn.Publish(subject, b.key.Seal(link.Pack(n, rawjson.Text(body)), subject)) == nil
}

// open reads another gateway's note, and notes that gateway's state.
func (b *Bus) open(msg *nats.Msg) (n note, body []byte, ok bool) {
	plain, err := b.key.Open(msg.Data, msg.Subject)
	if err == nil {
		n, body, err = link.Unpack[note](plain)
	}
	if err != nil || n.Format != noteFormat || n.From == b.id {
		return n, nil, false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if n.State != gone {
		b.others[n.From] = max(b.others[n.From], n.State)
		return n, body, true
	}
	delete(b.others, n.From)
	for _, h := range b.waiting {
		h.heard(n.From)
	}
	return n, nil, false
}

func (b *Bus) receiveTold(msg *nats.Msg) {
	n, message, ok := b.open(msg)
	if !ok {
		return
	}
	b.handling <- struct{}{}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state == gone { // Close may be waiting for the handlers already
		<-b.handling
		return
	}
	b.running.Go(func() {
		defer func() { <-b.handling }()
		if !b.send(n.From, note{Number: n.Number}, b.handle(b.ctx, n.Topic, message, nil)) {
			b.send(n.From, note{Number: n.Number}, nil) // the answer may have been too large
		}
	})
}

func (b *Bus) receiveAnswer(msg *nats.Msg) {
	n, answer, ok := b.open(msg)
	b.mu.Lock()
	defer b.mu.Unlock()
	if h := b.waiting[n.Number]; ok && h != nil {
		if len(answer) > 0 {
			h.answers = append(h.answers, answer)
		}
		h.heard(n.From)
	}
}
