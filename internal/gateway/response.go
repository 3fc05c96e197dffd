package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/stall"
)

var (
	errFinished  = errors.New("the request has been answered")
	errNoStreams = errors.New("the request does not accept text/event-stream")

	jsonType = []string{mcpwire.TypeJSON}
)

// response is the answer to one HTTP request. It is plain JSON, unless something
// has to be sent ahead of the reply: then it becomes an event stream.
type response struct {
	w      http.ResponseWriter
	accept []string
	// client is what bodies are read from and written to.
	client stall.Guard

	mu        sync.Mutex
	timer     *time.Timer
	streaming bool
	err       error // why nothing more can be sent
}

// newResponse returns a response that is cut off when token ends, or when its client has
// made no progress for the limit.
func newResponse(token context.Context, w http.ResponseWriter, req *http.Request, limit time.Duration) *response {
	r := &response{w: w, accept: req.Header["Accept"]}
	r.client.Start(token, w, req, limit)
	return r
}

// writeJSON writes a short refusal.
func writeJSON(w http.ResponseWriter, r reply, id string) { writeMessage(w, w, r.to(id), r.status) }

func writeMessage(w http.ResponseWriter, body io.Writer, m mcpwire.Outgoing, status int) {
	h := w.Header()
	h["Content-Type"] = jsonType
	if size := m.Size(); size > 1024 { // net/http counts a short body by itself
		h["Content-Length"] = []string{strconv.Itoa(size)}
	}
	if status == http.StatusServiceUnavailable {
		h.Set("Retry-After", "5")
	}
	if status != 0 {
		w.WriteHeader(status)
	}
	_ = m.WriteBody(body) // the client has gone, and there is nobody to tell
}

// keepAlive has a comment sent at each interval, so that no proxy takes a long
// call or a quiet stream for a dead one.
func (r *response) keepAlive(interval time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(interval, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.commentLocked() == nil {
			r.timer.Reset(interval)
		}
	})
}

// open begins an event stream with those lines.
func (r *response) open(lines string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.writeTextLocked(lines) // the next send fails too
}

func (r *response) commentLocked() error { return r.writeTextLocked(mcpwire.KeepAlive) }

func (r *response) writeTextLocked(lines string) error {
	return r.writeLocked(func() error {
		_, err := io.WriteString(&r.client, lines)
		return err
	})
}

func (r *response) send(m mcpwire.Outgoing) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sendLocked(m)
}

func (r *response) sendLocked(m mcpwire.Outgoing) error {
	return r.writeLocked(func() error { return m.WriteEvent(&r.client) })
}

// mayStream reports whether the client accepts an event stream.
func (r *response) mayStream() bool {
	return r.accept == nil || slices.ContainsFunc(r.accept, func(types string) bool {
		return strings.Contains(types, mcpwire.TypeEvents) || strings.Contains(types, "*/*") || strings.Contains(types, "text/*")
	})
}

func (r *response) writeLocked(write func() error) error {
	if r.err != nil {
		return r.err
	}
	if !r.streaming {
		if !r.mayStream() {
			return errNoStreams
		}
		r.streaming = true
		h := r.w.Header()
		h.Set("Content-Type", mcpwire.TypeEvents)
		h.Set("Cache-Control", "no-cache, no-transform")
		h.Set("X-Accel-Buffering", "no")
	}
	r.err = write()
	if r.err == nil {
		r.err = r.client.Flush()
	}
	return r.err
}

// finish sends the reply. Nothing is written after it.
func (r *response) finish(reply reply, id string) { r.finishWith(reply.to(id), reply.status) }

func (r *response) finishWith(m mcpwire.Outgoing, status int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.streaming {
		_ = r.sendLocked(m)
	} else {
		writeMessage(r.w, &r.client, m, status)
	}
	r.closeLocked()
}

// abandon ends the response with no reply.
func (r *response) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.streaming && errors.Is(r.commentLocked(), errNoStreams) {
		r.w.WriteHeader(http.StatusNoContent)
	}
	r.closeLocked()
}

func (r *response) closeLocked() {
	r.err = errFinished
	if r.timer != nil {
		r.timer.Stop()
	}
}
