// Package stall cuts off an HTTP client that has stopped sending its request or reading
// its answer, so that it cannot hold memory for ever. One that is only slow goes on.
package stall

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// DefaultLimit is how long a client may make no progress.
	DefaultLimit = 30 * time.Second
	// step is the most that is written under one deadline. With less, the system calls
	// for a long list take longer than its bytes.
	step = 256 << 10
	// buffered is what a socket takes or gives without waiting for the client.
	buffered = 32 << 10
	// grace is the time that a client whose token has ended gets for its last message.
	grace = 500 * time.Millisecond
)

// Guard reads the body of one request and writes its response, under deadlines that move
// as the client makes progress. Only one goroutine at a time may use it.
type Guard struct {
	token context.Context
	w     http.ResponseWriter
	body  io.Reader
	limit time.Duration

	// The token is watched only once the client could be what the request waits for.
	unwatch     func() bool
	readsAtOnce bool // the body is small, and no read of it has been made yet
	bodyEnded   bool
	written     int
	allowance   int // what may still be written under the present deadline

	mu               sync.Mutex
	reading, writing bool
	final            time.Time // the last deadline, once the token has ended
}

// Start begins to guard a request, which is also cut off when token ends. A limit of
// zero is the default. The handler must call Stop before it returns.
func (g *Guard) Start(token context.Context, w http.ResponseWriter, req *http.Request, limit time.Duration) {
	g.token, g.w, g.body, g.limit = token, w, req.Body, cmp.Or(limit, DefaultLimit)
	g.bodyEnded, g.readsAtOnce = req.ContentLength == 0, req.ContentLength > 0 && req.ContentLength <= buffered
}

// Stop ends the use of the request. The write deadline stays, for what net/http has yet to flush.
func (g *Guard) Stop() {
	if g.unwatch != nil {
		g.unwatch()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writing = false
}

// Read reads the request's body.
func (g *Guard) Read(p []byte) (int, error) {
	if g.bodyEnded {
		return 0, io.EOF // a deadline now would end the request's context
	}
	if !g.readsAtOnce {
		g.watch()
	}
	g.readsAtOnce = false
	g.setReading(true)
	n, err := g.body.Read(p)
	g.setReading(false)
	g.bodyEnded = err == io.EOF
	return n, err
}

func (g *Guard) setReading(reading bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reading = reading
	if reading {
		_ = http.NewResponseController(g.w).SetReadDeadline(g.deadlineLocked()) // not every writer has deadlines
	}
}

// Write writes to the response.
func (g *Guard) Write(p []byte) (done int, err error) {
	g.written += len(p)
	if g.written > buffered {
		g.watch()
	}
	for done < len(p) && err == nil {
		if g.allowance == 0 {
			g.setWriting(true)
		}
		var n int
		n, err = g.w.Write(p[done:min(len(p), done+g.allowance)])
		done, g.allowance = done+n, g.allowance-n
	}
	return done, err
}

// Flush sends what has been written. A stream may then be quiet for as long as it likes.
func (g *Guard) Flush() error {
	err := http.NewResponseController(g.w).Flush()
	if err == nil {
		g.setWriting(false)
	}
	return err
}

func (g *Guard) setWriting(writing bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var deadline time.Time
	g.writing, g.allowance = writing, 0
	if writing {
		deadline, g.allowance = g.deadlineLocked(), step
	}
	_ = http.NewResponseController(g.w).SetWriteDeadline(deadline)
}

func (g *Guard) deadlineLocked() time.Time {
	if g.token.Err() == nil {
		return time.Now().Add(g.limit)
	}
	if g.final.IsZero() {
		g.final = time.Now().Add(grace)
	}
	return g.final
}

func (g *Guard) watch() {
	if g.unwatch == nil {
		g.unwatch = context.AfterFunc(g.token, g.cut)
	}
}

// cut shortens the read or the write that is under way.
func (g *Guard) cut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	control := http.NewResponseController(g.w)
	if g.reading {
		_ = control.SetReadDeadline(g.deadlineLocked())
	}
	if g.writing {
		_ = control.SetWriteDeadline(g.deadlineLocked())
	}
}
