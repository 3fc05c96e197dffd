package rpc

import (
	"crypto/rand"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// inlets holds this process's open inlets.
var inlets sync.Map

// inlet is a subscription for requests or replies that can also be fed from a second connection.
type inlet struct {
	conn    *nats.Conn
	sub     *nats.Subscription
	handle  nats.MsgHandler
	overlap atomic.Pointer[overlap]
}

// openInlet subscribes. No other process may listen to the subject for the same purpose.
func openInlet(nc *nats.Conn, subject, queue string, handle nats.MsgHandler) (*inlet, error) {
	in := &inlet{conn: nc, handle: handle}
	var err error
	in.sub, err = nc.QueueSubscribe(subject, queue, func(msg *nats.Msg) {
		if o := in.overlap.Load(); o != nil {
			o.pass(msg, false, handle)
		} else {
			handle(msg)
		}
	})
	if err != nil {
		return nil, err
	}
	inlets.Store(in, nil)
	return in, nil
}

// forget leaves the inlet out of any later bridge.
func (in *inlet) forget() { inlets.Delete(in) }

// overlap passes on once each message that may come over both connections.
type overlap struct {
	mu   sync.Mutex
	seed maphash.Seed
	// lead counts, for each message, how many more copies the bridge has brought.
	lead map[uint64]int
	// ended is set once the bridge may bring no more.
	ended bool
}

func (o *overlap) pass(msg *nats.Msg, bridged bool, handle nats.MsgHandler) {
	type content struct {
		subject, reply string
		data           uint64
	}
	id := maphash.Comparable(o.seed, content{msg.Subject, msg.Reply, maphash.Bytes(o.seed, msg.Data)})
	o.mu.Lock()
	defer o.mu.Unlock()
	lead := o.lead[id]
	switch {
	case bridged && o.ended:
		return
	case bridged:
		o.lead[id]++
	case lead > 0 || !o.ended:
		o.lead[id]--
	}
	if bridged && lead >= 0 || !bridged && lead <= 0 {
		handle(msg)
	}
}

// end keeps only what the bridge has passed on and the first connection may yet bring.
func (o *overlap) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ended = true
	ahead := map[uint64]int{}
	for id, lead := range o.lead {
		if lead > 0 {
			ahead[id] = lead
		}
	}
	o.lead = ahead
}

// bridge has the calls and replies that are meant for nc arrive over standby as well,
// each handled once, so that none is lost while nc reconnects. Close standby after end.
func bridge(nc, standby *nats.Conn) (end func(), err error) {
	var overlaps []*overlap
	for key := range inlets.Range {
		in := key.(*inlet)
		if in.conn != nc || err != nil {
			continue
		}
		o := &overlap{seed: maphash.MakeSeed(), lead: map[uint64]int{}}
		overlaps = append(overlaps, o)
		in.overlap.Store(o)
		// NATS picks a message's queue groups where it is published, so a new group
		// gets no message that nc had before the overlap began.
		_, err = standby.QueueSubscribe(in.sub.Subject, rand.Text(), func(msg *nats.Msg) { o.pass(msg, true, in.handle) })
	}
	return func() {
		for _, o := range overlaps {
			o.end()
		}
	}, err
}
