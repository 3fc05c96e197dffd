// Package gatewaybus is package link over NATS: the records of sessions, stored results, and the
// sealed messages that a fleet's gateways send each other under <namespace>.gateways.
package gatewaybus

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// greetInterval is how often a gateway makes itself known, and finds who has gone.
	greetInterval = 10 * time.Second
	// closeWait is how long the answers that are on their way get at the end.
	closeWait = 2 * time.Second
)

// Bus is one gateway's [link.Peers].
type Bus struct {
	id   string
	key  *seal.Key
	link rpc.Link

	client *rpc.Client
	server *rpc.Server
	subs   []*nats.Subscription

	ctx      context.Context // ends with Close
	stop     context.CancelFunc
	running  sync.WaitGroup
	handling chan struct{} // a value for each message told to all that is in hand
	handlers sync.Map      // topic → link.Handler

	mu      sync.Mutex
	state   state
	others  map[string]state
	told    uint64
	waiting map[uint64]*hearing
}

// Open joins a fleet's gateways. What they send counts against room. Call Close when done.
func Open(s *store.Store, key *seal.Key, room *budget.Budget) (*Bus, error) {
	root := s.Subject("gateways")
	b := &Bus{
		id: rand.Text(), key: key, link: rpc.Link{Conn: s.Conn, Namespace: events.Namespace(root), Inbox: root + ".inbox", Budget: room},
		handling: make(chan struct{}, maxHandling), state: serving, others: map[string]state{}, waiting: map[uint64]*hearing{},
	}
	b.ctx, b.stop = context.WithCancel(context.Background())
	if err := b.subscribe(); err != nil {
		b.Close()
		return nil, fmt.Errorf("joining the other gateways: %w", err)
	}
	b.announce(serving)
	b.running.Go(b.greet)
	return b, nil
}

func (b *Bus) subscribe() (err error) {
	if b.client, err = rpc.NewClient(b.link, callTenant); err != nil {
		return err
	}
	if b.server, err = rpc.Serve(b.link, b.id, b.serve); err != nil {
		return err
	}
	for to, receive := range map[string]nats.MsgHandler{everyone: b.receiveTold, b.id: b.receiveAnswer} {
		sub, err := b.link.Conn.Subscribe(b.subject(to), receive)
		if err != nil {
			return err
		}
		b.subs = append(b.subs, sub)
	}
	return nil
}

func (b *Bus) greet() {
	ticker := time.NewTicker(greetInterval)
	defer ticker.Stop()
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-ticker.C:
			b.Tell(b.ctx, "", nil)
		}
	}
}

// ID names this gateway.
func (b *Bus) ID() string { return b.id }

// Handle sets the handler of a topic. A message with none gets an empty answer.
func (b *Bus) Handle(topic string, h link.Handler) { b.handlers.Store(topic, h) }

func (b *Bus) handle(ctx context.Context, topic string, message []byte, notify func([]byte)) []byte {
	if h, ok := b.handlers.Load(topic); ok {
		return h.(link.Handler)(ctx, message, notify)
	}
	return nil
}

// Breaks counts the reconnections to NATS.
func (b *Bus) Breaks() uint64 { return b.link.Conn.Stats().Reconnects }

// Drain tells the others that this gateway takes no new requests. It still answers them.
func (b *Bus) Drain() { b.announce(draining) }

// Close leaves the others.
func (b *Bus) Close() {
	for _, sub := range b.subs {
		_ = sub.Unsubscribe()
	}
	b.announce(gone)
	if b.server != nil {
		ctx, cancel := context.WithTimeout(b.ctx, closeWait)
		defer cancel()
		b.server.Close(ctx)
	}
	b.stop()
	b.running.Wait()
	if b.client != nil {
		b.client.Close()
	}
}
