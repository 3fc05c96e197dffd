package inline

import (
	"bufio"
	"context"
	"io"
	"sync/atomic"
)

// body is a response's body, which has the socket until its end or until Close.
// Close may be called during a Read, to interrupt it.
type body struct {
	ctx      context.Context
	socket   *socket
	idle     *idleSockets
	detach   func() bool
	reader   *bufio.Reader
	content  io.Reader // nil after its end
	reusable bool
	released atomic.Bool
}

func (b *body) Read(p []byte) (int, error) {
	if b.content == nil {
		return 0, io.EOF
	}
	n, err := b.content.Read(p)
	if err == io.EOF { //nolint:errorlint // a reader ends with this very value
		b.finish()
	} else if err != nil {
		_ = b.Close()
		err = b.explain(err)
	}
	return n, err
}

// finish keeps the socket, if the response was all that came on it.
func (b *body) finish() {
	reusable := b.reusable && b.reader.Buffered() == 0
	b.reader.Reset(nil)
	readers.Put(b.reader)
	b.content = nil
	if b.released.Swap(true) {
		return
	}
	if b.detach() && reusable {
		b.idle.put(b.socket)
	} else {
		b.socket.close()
	}
}

func (b *body) Close() error {
	if !b.released.Swap(true) {
		b.detach()
		b.socket.close()
	}
	return nil
}

// explain gives the reason for a closed socket, if that was the context.
func (b *body) explain(err error) error {
	if b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
