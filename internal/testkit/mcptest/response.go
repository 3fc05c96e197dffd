package mcptest

import (
	"cmp"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// response is the sink of one HTTP request. Other goroutines write to it until finish.
type response struct {
	w   http.ResponseWriter
	sse bool // answer with an event stream even if the reply comes alone

	mu        sync.Mutex
	streaming bool
	done      bool
}

func (o *response) send(message string) {
	o.event("event: message\ndata: " + strings.ReplaceAll(message, "\n", "\ndata: ") + "\n\n")
}

func (o *response) event(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.done {
		return
	}
	if !o.streaming {
		o.streaming = true
		o.w.Header().Set("Content-Type", "text/event-stream")
		o.w.Header().Set("Cache-Control", "no-cache")
	}
	// A client that stops reading loses its stream, rather than hang the script.
	control := http.NewResponseController(o.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(o.w, text)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

// finish ends the request with its reply; nil is "accepted".
func (o *response) finish(r *Request, reply *Reply) {
	if reply == nil {
		reply = &Reply{Status: http.StatusAccepted}
	}
	if reply.ignore {
		<-r.ctx.Done()
	}
	cut, body := reply.cut || r.wasCut(), reply.encode(r.ID)

	o.mu.Lock()
	streaming := o.streaming
	if !streaming {
		maps.Copy(o.w.Header(), reply.Header)
	}
	o.mu.Unlock()
	switch {
	case cut:
	case reply.ignore:
		o.event(": cancelled\n\n")
	case streaming || o.sse && reply.Status == 0 && reply.Body == "":
		if body != "" {
			o.send(body)
		}
	default:
		o.plain(cmp.Or(reply.Status, http.StatusOK), body)
	}

	o.mu.Lock()
	o.done = true
	o.mu.Unlock()
	if cut {
		panic(http.ErrAbortHandler)
	}
}

func (o *response) plain(status int, body string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.done = true
	if header := o.w.Header(); body != "" {
		header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	o.w.WriteHeader(status)
	_, _ = io.WriteString(o.w, body)
}
