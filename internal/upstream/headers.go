package upstream

import (
	"net/http"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// mirror sets the headers in which a modern request repeats parts of its body.
func (c *Conn) mirror(h http.Header, x *exchange, plainName bool) {
	h[mcpwire.HeaderMethod] = []string{x.method}
	r := x.call
	if r == nil || r.Name == "" || mcpwire.NameKey(x.method) == "" {
		return
	}
	name := r.Name
	if !plainName || !mcpwire.IsHeaderValue(name) {
		name = mcpwire.EncodeHeader(name)
	}
	h[mcpwire.HeaderName] = []string{name}
	tools := c.paramHeaders.Load()
	if tools == nil || x.method != "tools/call" {
		return
	}
	for _, p := range (*tools)[r.Name] {
		p.Set(h, rawjson.View(r.Params))
	}
}
