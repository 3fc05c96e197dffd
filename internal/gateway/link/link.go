// Package link is what a gateway needs of its fleet to share clients with other
// gateways: places for sessions' records and large results, and a way to reach the others.
package link

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/toolberth/toolberth/internal/rawjson"
)

var (
	// ErrConflict is a swap that lost.
	ErrConflict = errors.New("the record changed since it was read")
	// ErrNoRoom is a write that was not made, to leave the store room for what matters more.
	ErrNoRoom = errors.New("sessions have used their share of the store; raise --max-store")
	// ErrGone is a call that provably reached no gateway.
	ErrGone = errors.New("that gateway has gone")
)

// Records keeps a value for each session.
type Records interface {
	// Get returns a record and its sequence. A record that was deleted a moment ago is
	// nil with a sequence, and any other that is not there has neither.
	Get(ctx context.Context, id string) (value []byte, seq uint64, err error)
	// Swap writes a record if it still has that sequence, or with nil deletes it. The
	// record lasts for ttl. After an error of another package the write may have happened.
	Swap(ctx context.Context, id string, value []byte, seq uint64, ttl time.Duration) (uint64, error)
}

// Handler answers another gateway. It may send messages ahead of its answer with notify,
// which is nil for a message that was told to all.
type Handler func(ctx context.Context, message []byte, notify func([]byte)) (answer []byte)

// Call is a message of any size for one gateway.
type Call struct {
	Gateway, Topic string
	// Caller names whose share of the receiver's memory the message counts against.
	Caller  string
	Message []byte
	Notify  func([]byte) // may be nil
}

// Peers are the fleet's other gateways. Only holders of the fleet key can read or make
// their messages.
type Peers interface {
	// ID names this gateway among them. It has only letters and digits.
	ID() string
	// Any reports whether another gateway is known to be taking requests.
	Any() bool
	// Handle sets the handler of a topic.
	Handle(topic string, h Handler)
	// Tell sends a small message to all, and returns the answers that are not empty. It
	// waits briefly for each gateway that it knows of.
	Tell(ctx context.Context, topic string, message []byte) (answers [][]byte)
	// Call sends a message once, and returns the answer. The end of ctx ends the handler's.
	Call(ctx context.Context, c Call) (answer []byte, err error)
	// Breaks counts the times that this gateway may have missed messages.
	Breaks() uint64
}

// Pack lays out a message: its head as one line of JSON, and then its body as it is.
func Pack[Head any](head Head, body string) []byte {
	line, _ := rawjson.Marshal(head) // plain data always encodes
	return append(append(line, '\n'), body...)
}

// Unpack undoes Pack. The body shares the message's bytes.
func Unpack[Head any](message []byte) (head Head, body []byte, err error) {
	line, body, _ := bytes.Cut(message, []byte("\n"))
	err = json.Unmarshal(line, &head)
	return head, body, err
}
