package httpapi

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// keepAlive is how often a stream has a comment, so that proxies and readers know it to be alive.
const keepAlive = 15 * time.Second

// message is a server-sent event. With no name it has only its position, if that.
type message struct {
	name     string
	position uint64
	value    any
}

// offer waits for a stream to take a message, and reports whether it did.
func offer(ctx context.Context, out chan<- message, m message) bool {
	select {
	case out <- m:
		return true
	case <-ctx.Done():
		return false
	}
}

// stream sends what produce offers, of which at most queue wait for the reader, and
// returns its error. The response begins with the first message.
func (x *exchange) stream(ctx context.Context, queue int, produce func(context.Context, chan<- message) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := make(chan message, queue)
	var produced, sent error
	go func() {
		defer close(out)
		produced = produce(ctx, out)
	}()
	idle := time.NewTicker(keepAlive)
	defer idle.Stop()
	for {
		var m message
		select {
		case <-idle.C:
		case next, open := <-out:
			if !open {
				return cmp.Or(produced, sent)
			}
			m = next
		}
		if sent == nil {
			sent = x.sendValue(m.name, m.position, m.value)
		}
		if sent != nil {
			cancel()
		}
	}
}

func (x *exchange) sendValue(name string, position uint64, value any) error {
	data, err := rawjson.Marshal(value)
	if err != nil {
		return err
	}
	return x.send(name, position, data)
}

// send sends the parts of one JSON value as an event.
func (x *exchange) send(name string, position uint64, parts ...[]byte) error {
	if x.begun == "" {
		x.w.Header().Set("X-Accel-Buffering", "no")
		x.begin(http.StatusOK, typeEvents)
	}
	out := bufio.NewWriter(&x.peer)         // it keeps the first error
	if position > 0 || name == stateEvent { // a reader that comes back with 0 has only some of the states
		fmt.Fprintf(out, "id: %d\n", position)
	}
	if name == "" {
		fmt.Fprint(out, ":")
	} else {
		fmt.Fprintf(out, "event: %s\ndata: ", name)
		for _, part := range parts {
			writeData(out, part)
		}
	}
	fmt.Fprint(out, "\n\n")
	if err := out.Flush(); err != nil {
		return err
	}
	return x.peer.Flush()
}

// writeData starts a new line of data at each line break, which in JSON is only white space.
func writeData(out *bufio.Writer, data []byte) {
	for i := bytes.IndexAny(data, "\r\n"); i >= 0; i = bytes.IndexAny(data, "\r\n") {
		fmt.Fprintf(out, "%s\ndata: ", data[:i])
		data = data[i+1:]
	}
	_, _ = out.Write(data)
}

// takePlace admits a request that reads from one of the store's streams.
func (x *exchange) takePlace() (leave func(), err error) {
	claimant := budget.Claimant{Tenant: x.caller.Tenant, Token: x.caller.Name}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.streams.Take(claimant) {
		return nil, &events.Error{Code: events.Busy, Message: "too many streams are open", RetryAfter: events.Duration(time.Second)}
	}
	return func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.streams.Leave(claimant)
	}, nil
}
