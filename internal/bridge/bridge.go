// Package bridge carries a stdio client's lines to the gateway in a data folder's serve,
// over a socket there. A laptop has a stdio process for each server of each client, and
// one that only carries lines needs no mirror of the store, and no timer.
//
// The client's session outlives the serve: [Run] sets it up again in the next one.
package bridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/mcpwire"
)

// lookInterval is how often a bridge with no serve looks for one that another has started.
const lookInterval = 2 * time.Second

// Options describe a client, and the way to its serve.
type Options struct {
	In  io.Reader
	Out io.Writer
	// MaxBody caps one message from the client.
	MaxBody int
	// Join connects to a serve if one runs. Start first starts one, if none does. called says
	// that the client has had a tool's result, so that it may count on what its servers held.
	Join, Start func(ctx context.Context, called bool) (*net.UnixConn, error)
	Logger      *slog.Logger
}

// bridge belongs to the goroutine of its run.
type bridge struct {
	Options
	session *session
	// link is nil while there is no serve.
	link *link
}

// link is the connection to one serve.
type link struct {
	conn *net.UnixConn
	// ended is closed once the serve has said its last, and every request has its answer.
	ended chan struct{}
}

// Run serves the client, at first through conn, which it closes. It returns once the
// input has ended and every request has been answered, or when ctx ends.
//
// A serve that has gone is started again by the client's next request, and not before,
// so one that a person stopped stays so until it is needed.
func Run(ctx context.Context, conn *net.UnixConn, o Options) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	b := &bridge{Options: o, session: newSession(o.Out, cancel)}
	ended := make(chan error, 1)
	// Neither a read nor a write of the client's streams can be interrupted, so the
	// goroutines that are in one when ctx ends outlast the call.
	go func() { ended <- b.run(ctx, conn) }()
	select {
	case err := <-ended:
		return errors.Join(err, outputError(ctx))
	case <-ctx.Done():
		return outputError(ctx)
	}
}

func (b *bridge) run(ctx context.Context, conn *net.UnixConn) error {
	b.attach(ctx, conn)
	lines, inputEnded := make(chan mcpwire.Frame), make(chan error, 1)
	go func() {
		inputEnded <- mcpwire.ReadLines(b.In, func() int { return b.MaxBody }, nil, func(line mcpwire.Frame) bool {
			select {
			case lines <- line:
				return true
			case <-ctx.Done():
				return false
			}
		})
	}()
	for {
		var lost <-chan struct{}
		var look <-chan time.Time
		if b.link != nil {
			lost = b.link.ended
		} else {
			look = time.After(lookInterval)
		}
		select {
		case line := <-lines:
			b.forward(ctx, line)
		case <-lost:
			b.detach(ctx)
		case <-look:
			if conn, err := b.Join(ctx, b.session.hasCalled()); err == nil {
				b.resume(ctx, conn)
			}
		case err := <-inputEnded:
			return b.finish(err)
		case <-ctx.Done():
			return nil
		}
	}
}

func outputError(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, errOutput) {
		return cause
	}
	return nil
}

// finish waits for the answers to what the client sent before its input ended.
func (b *bridge) finish(readErr error) error {
	b.session.endInput()
	if b.link != nil {
		_ = b.link.conn.CloseWrite() // the serve may have gone
		<-b.link.ended
	}
	if readErr != nil && !errors.Is(readErr, io.EOF) {
		return fmt.Errorf("reading from the client: %w", readErr)
	}
	return nil
}

// forward sends a line to the serve, or else answers it.
func (b *bridge) forward(ctx context.Context, line mcpwire.Frame) {
	if line.Oversize {
		refusal := mcpwire.Errorf(jsonrpc.CodeInvalidRequest, "the message is over the limit of %d bytes, and was not run; send less, or raise --max-body", b.MaxBody)
		b.session.send(mcpwire.Failure(line.ID(), mcpwire.ErrorJSON(refusal)))
		return
	}
	messages := messagesOf(line)
	if b.link != nil && b.carry(ctx, line, messages) {
		return
	}
	if b.session.answerAlone(messages) {
		return
	}
	conn, err := b.Start(ctx, b.session.hasCalled())
	if err == nil {
		b.resume(ctx, conn)
		if b.carry(ctx, line, messages) {
			return
		}
		err = errors.New("it stopped again at once")
	}
	b.Logger.Error("toolberth is not running", "error", err)
	b.session.refuse(messages, err)
}

// carry reports whether the line went out. If not, none of it was run, and the link has ended.
func (b *bridge) carry(ctx context.Context, line mcpwire.Frame, messages []mcpwire.Message) bool {
	err := b.session.carry(messages, func() error {
		n, err := (&net.Buffers{line.Data, []byte("\n")}).WriteTo(b.link.conn)
		if n >= int64(len(bytes.TrimRight(line.Data, " \t\r"))) {
			return nil // the serve takes a last line without its end
		}
		return err
	})
	if err != nil {
		b.detach(ctx)
	}
	return err == nil
}

func (b *bridge) attach(ctx context.Context, conn *net.UnixConn) {
	l := &link{conn: conn, ended: make(chan struct{})}
	b.link = l
	go func() {
		defer close(l.ended)
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		b.session.receiveAll(conn)
		_ = conn.Close()
		b.session.failUnanswered()
	}()
}

// detach waits for the link's end. A serve that is stopping still answers what it has taken.
func (b *bridge) detach(ctx context.Context) {
	<-b.link.ended
	b.link = nil
	if ctx.Err() == nil {
		b.Logger.Info("toolberth has stopped; the next request starts it again")
	}
}

// resume sets the session up in a new serve. If that fails, so does the link.
func (b *bridge) resume(ctx context.Context, conn *net.UnixConn) {
	b.Logger.Info("toolberth is back")
	b.attach(ctx, conn)
	requests, notifications := b.session.replay()
	for _, request := range requests {
		_, _ = conn.Write(mcpwire.ToLine(request.Bytes()))
	}
	for _, notification := range notifications {
		b.session.send(notification)
	}
}

func messagesOf(line mcpwire.Frame) (messages []mcpwire.Message) {
	line.Messages(func(m mcpwire.Message) {
		if m.Flaw != mcpwire.Malformed {
			messages = append(messages, m)
		}
	})
	return messages
}
