package rpc

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
)

const (
	// maxTransferBytes bounds what a forged transfer can make its receiver allocate.
	maxTransferBytes = 1 << 30
	// A transfer has at most chunksInFlight chunks of pullChunk bytes on their way. That
	// keeps the sender, NATS and the receiver busy at once, and is all that NATS must buffer.
	chunksInFlight, pullChunk = 4, 256 << 10
)

// Pull fetches an offered body into room. The caller has checked that Size is acceptable.
// An error of type [*events.Error] is room's refusal.
func (l Link) Pull(ctx context.Context, t *Transfer, room budget.Meter) ([]byte, error) {
	if t.Size <= 0 || t.Size > maxTransferBytes {
		return nil, fmt.Errorf("a transfer of %d bytes is not possible", t.Size)
	}
	if err := room.Grow(t.Size); err != nil {
		return nil, err
	}
	body, next := make([]byte, t.Size), 0
	if chunk := min(t.Chunk, pullChunk); chunk > 0 {
		pulls, pulling := errgroup.WithContext(ctx)
		pulls.SetLimit(chunksInFlight)
		for ; next+chunk < t.Size && pulling.Err() == nil; next += chunk {
			from := next
			pulls.Go(func() error { return l.fill(pulling, t, body[from:from+chunk], from) })
		}
		if err := pulls.Wait(); err != nil {
			return nil, err
		}
	}
	// The last byte ends the offer, so it must not overtake any other.
	if err := l.fill(ctx, t, body[next:], next); err != nil {
		return nil, err
	}
	return body, nil
}

// fill pulls the part of a body that starts at from, one request at a time.
func (l Link) fill(ctx context.Context, t *Transfer, part []byte, from int) error {
	for len(part) > 0 {
		request := strconv.Itoa(from)
		if t.Chunk > 0 {
			request += " " + strconv.Itoa(len(part))
		}
		attempt, cancel := context.WithTimeout(ctx, pullTimeout)
		msg, err := l.Conn.RequestWithContext(attempt, t.Subject, []byte(request))
		cancel()
		if err != nil {
			return fmt.Errorf("pulling byte %d of %d: %w", from, t.Size, err)
		}
		if len(msg.Data) == 0 || len(msg.Data) > len(part) {
			return fmt.Errorf("pulling byte %d of %d: got a chunk of %d bytes", from, t.Size, len(msg.Data))
		}
		n := copy(part, msg.Data)
		part, from = part[n:], from+n
	}
	return nil
}

// decline ends an offer that will not be pulled, by asking for its last byte.
func (l Link) decline(t *Transfer) {
	_ = l.Conn.PublishRequest(t.Subject, l.Conn.NewInbox(), []byte(strconv.Itoa(t.Size-1))) // or else it times out
}

// PullFromCaller is Pull for a transfer that a caller named, and so might have
// aimed at any subject.
func (l Link) PullFromCaller(ctx context.Context, t *Transfer, limit int, room budget.Meter) ([]byte, *events.Error) {
	if t.Size > limit {
		return nil, tooLarge(t.Size, limit)
	}
	if !l.inInbox(t.Subject) {
		return nil, events.Errorf(events.BadRequest, "a transfer's subject must be under the caller's inbox")
	}
	body, err := l.Pull(ctx, t, room)
	if refusal, ok := errors.AsType[*events.Error](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, events.Errorf(events.Unavailable, "receiving the request: %v", err)
	}
	return body, nil
}

func tooLarge(size, limit int) *events.Error {
	return events.Errorf(events.TooLarge, "the request is %d bytes, and the limit is %d", size, limit)
}
