package upstream

import (
	"bytes"
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// Call sends a request, at most once, and returns its raw result. When ctx ends,
// the server is told to stop, and no other call is affected. A result that asks
// for input is returned as it is, but for requests for roots, which are answered
// here.
func (c *Conn) Call(ctx context.Context, r Request) (Result, error) {
	limits := c.opts.Limits()
	if len(r.Params) > limits.MaxRequestBytes {
		return Result{}, errorf(events.CauseSizeCap, "the request is %d bytes, over the limit of %d; send less, or raise maxRequestBytes",
			len(r.Params), limits.MaxRequestBytes).unsent(true)
	}
	if r.Params = bytes.TrimSpace(r.Params); len(r.Params) == 0 {
		r.Params = []byte("{}")
	}
	if r.Params[0] != '{' || r.Params[len(r.Params)-1] != '}' {
		return Result{}, errorf(events.CauseProtocol, "the request's params are not a JSON object").unsent(true)
	}
	if c.modern() {
		result, err := c.callWithRoots(ctx, &r, limits.MaxResultBytes)
		return result.public(), err.orNil()
	}
	c.lowerLogLevel(ctx, r.LogLevel)
	result, err := c.callOnce(ctx, &r, limits.MaxResultBytes)
	return result.public(), err.orNil()
}

func (c *Conn) callOnce(ctx context.Context, r *Request, limit int) (outlined, *Error) {
	params := rawjson.View(r.Params)
	meta, ambiguous := rawjson.Only(params, "_meta")
	if ambiguous != nil {
		return outlined{}, errorf(events.CauseProtocol, "in the request's params, %v", ambiguous).unsent(true)
	}
	x := c.newExchange(r.Method, limit)
	x.call = r
	c.encode(x, params.Raw, meta)
	result, err := c.request(ctx, x)
	if err != nil && err.code == mcp.CodeHeaderMismatch && c.modern() {
		c.changed() // the tool may have new header annotations
	}
	if x.outline == nil {
		x.outline = rawjson.Outline(result)
	}
	return outlined{result, x.outline}, err
}

// outlined is a result with its [rawjson.Outline].
type outlined struct{ json, outline []byte }

func (o outlined) public() Result {
	return Result{JSON: o.json, IsError: o.json != nil && rawjson.View(o.outline).Get("isError").Type == gjson.True}
}

// lowerLogLevel makes a legacy session log at least from level. The session is
// shared, so its level only falls, and each call gets what it asked for.
func (c *Conn) lowerLogLevel(ctx context.Context, level string) {
	wanted := slices.Index(mcpwire.LogLevels, level)
	if wanted < 0 || !c.profile.Load().declares("logging") {
		return
	}
	select {
	case c.settingLevel <- struct{}{}:
		defer func() { <-c.settingLevel }()
	case <-ctx.Done():
		return
	}
	if wanted >= c.logLevel {
		return
	}
	brief, cancel := context.WithTimeout(ctx, c.opts.Limits().Probe.Std())
	defer cancel()
	// The call goes ahead whatever the answer, and a server is not asked twice.
	_, _ = c.attempt(brief, c.harmless("logging/setLevel", `{"level":"`+level+`"}`))
	if ctx.Err() == nil {
		c.logLevel = wanted
	}
}
