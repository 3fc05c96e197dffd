package dashboard

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/events"
)

const (
	maxReceipts     = 128
	maxReceiptBytes = 16 << 10
	maxRequestID    = 64
)

// receipts remembers the latest actions by the ID that the page gave each. A browser sends a
// request again by itself when a connection breaks before the answer, and that must not
// run a tool twice. The page also asks here for an answer that it has lost.
type receipts struct {
	mu     sync.Mutex
	latest []*receipt // oldest first
}

type receiptKey struct{ tenant, caller, id string }

type receipt struct {
	key receiptKey
	// Status is 0 until the action has been answered.
	Status int `json:"status"`
	// Answer is left out if it is large.
	Answer json.RawMessage `json:"answer,omitempty"`
}

func receiptKeyOf(r *http.Request) receiptKey {
	v := viewerOf(r)
	return receiptKey{v.Tenant, v.Name, clip(r.URL.Query().Get("request"), maxRequestID)}
}

func (rs *receipts) indexLocked(key receiptKey) int {
	return slices.IndexFunc(rs.latest, func(kept *receipt) bool { return kept.key == key })
}

// begin returns a new receipt, or nil if the request has come before.
func (rs *receipts) begin(key receiptKey) *receipt {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.indexLocked(key) >= 0 {
		return nil
	}
	if len(rs.latest) == maxReceipts {
		rs.latest = slices.Delete(rs.latest, 0, 1)
	}
	fresh := &receipt{key: key}
	rs.latest = append(rs.latest, fresh)
	return fresh
}

// once lets a request with an ID through only the first time, and keeps its answer.
func (rs *receipts) once(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		key := receiptKeyOf(r)
		if key.id == "" {
			next(w, r)
			return
		}
		kept := rs.begin(key)
		if kept == nil {
			reply(w, http.StatusConflict, struct {
				Error string      `json:"error"`
				Code  events.Code `json:"code"`
				Lost  bool        `json:"lost"`
			}{"the connection broke before the answer came", events.OutcomeUnknown, true})
			return
		}
		copied := &answerCopy{ResponseWriter: w}
		next(copied, r)
		rs.mu.Lock()
		defer rs.mu.Unlock()
		kept.Status = copied.status
		if json.Valid(copied.body) {
			kept.Answer = copied.body
		}
	}
}

// show answers with one of the viewer's own receipts. One that this gateway lacks has no status.
func (rs *receipts) show(w http.ResponseWriter, r *http.Request) {
	var found receipt
	rs.mu.Lock()
	if i := rs.indexLocked(receiptKeyOf(r)); i >= 0 {
		found = *rs.latest[i]
	}
	rs.mu.Unlock()
	reply(w, http.StatusOK, found)
}

// answerCopy keeps the status and the start of an answer.
type answerCopy struct {
	http.ResponseWriter
	status int
	body   []byte
}

func (c *answerCopy) WriteHeader(status int) {
	c.status = status
	c.ResponseWriter.WriteHeader(status)
}

func (c *answerCopy) Write(p []byte) (int, error) {
	c.body = append(c.body, p[:min(len(p), maxReceiptBytes-len(c.body))]...)
	return c.ResponseWriter.Write(p)
}
