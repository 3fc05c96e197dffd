package upstream

import (
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// abandonedFor is how long a call that was given up may still be the source of a
// message that names no call.
const abandonedFor = 5 * time.Second

// receive handles a message from a stream that all requests share.
func (c *Conn) receive(m mcpwire.Message) { c.dispatch(m, nil) }

// dispatch handles a message that came on from's own stream, or on a shared one
// if from is nil, and then it never blocks.
func (c *Conn) dispatch(m mcpwire.Message, from *exchange) {
	switch {
	case m.Method == "":
		c.deliver(m)
	case m.ID != nil:
		c.serve(m, from)
	case strings.HasPrefix(m.Method, "notifications/") && strings.HasSuffix(m.Method, "/list_changed"):
		c.changed()
	case m.Flaw == mcpwire.Sound:
		c.notified(m, from)
	}
}

func (c *Conn) deliver(m mcpwire.Message) {
	x := c.lookup(m.ID)
	if m.ID == nil && m.Error != nil {
		// An old server may refuse the probe without naming it. Any other such
		// error could be about a notification, or a request that was given up.
		x = c.sole(func(x *exchange) bool { return x.handshake && x.method == mcpwire.MethodDiscover })
	}
	if x != nil {
		select {
		case x.answer <- m:
		default: // answered twice
		}
	}
}

func (c *Conn) notified(m mcpwire.Message, from *exchange) {
	params := rawjson.View(m.Params)
	switch m.Method {
	case "notifications/progress":
		token := params.Get("progressToken")
		x := c.lookup([]byte(token.Raw))
		if x == nil || x.call == nil || x.call.OnNotify == nil || x.token == "" && !x.call.Progress {
			return
		}
		if x.token != "" {
			m.Params = slices.Concat(m.Params[:token.Index], []byte(x.token), m.Params[token.Index+len(token.Raw):])
		}
		x.notify(note{m.Method, m.Params}, x == from)
	case "notifications/message":
		x := from
		if x == nil {
			x = c.logSource()
		}
		if x != nil && x.call != nil && x.call.OnNotify != nil && x.call.LogLevel != "" &&
			slices.Index(mcpwire.LogLevels, params.Get("level").Str) >= slices.Index(mcpwire.LogLevels, x.call.LogLevel) {
			x.notify(note{m.Method, m.Params}, x == from)
		}
	case "notifications/resources/updated":
		if uri := params.Get("uri").Str; uri != "" && c.opts.OnResource != nil {
			c.opts.OnResource(strings.Clone(uri), m.Params)
		}
	case "notifications/subscriptions/acknowledged":
		x := from
		if x == nil {
			x = c.lookup([]byte(params.Get("_meta").Get(gjson.Escape(mcp.MetaKeySubscriptionID)).Raw))
		}
		if x != nil && x.acknowledged != nil {
			x.acknowledged(m.Params)
		}
	case "notifications/cancelled":
		id := params.Get("requestId").Raw
		// A modern server ends a subscription this way, and may send no result for it.
		if x := c.lookup([]byte(id)); x != nil && x.acknowledged != nil {
			c.deliver(mcpwire.Message{ID: []byte(id), Result: []byte("{}")})
		}
		c.withdraw(id)
	}
}

// logSource returns the call that a log message on a shared stream belongs to, if
// that is known. A modern server logs only for requests that asked. A legacy one
// logs when it likes, so a message is tied to a call only where requests are.
func (c *Conn) logSource() *exchange {
	if c.modern() {
		return c.sole(func(x *exchange) bool { return x.call != nil && x.call.LogLevel != "" })
	}
	return c.askSource()
}

// askSource returns the call that raised a request on a shared stream, if known.
func (c *Conn) askSource() *exchange {
	if !c.endpoint.Interactive {
		return nil
	}
	return c.sole(func(x *exchange) bool { return x.call != nil })
}

func (c *Conn) lookup(id []byte) *exchange {
	n := mcpwire.Number(id)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[n]
}

// sole returns the only request under way that matches, or nil if there could be
// another.
func (c *Conn) sole(matches func(*exchange) bool) *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.abandoned) < abandonedFor {
		return nil
	}
	var found *exchange
	for _, x := range c.pending {
		if matches(x) {
			if found != nil {
				return nil
			}
			found = x
		}
	}
	return found
}
