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
	"github.com/toolberth/toolberth/internal/redact"
)

// caller makes the calls to tools, prompts, resources and completions.
type caller struct {
	protocol  *protocol
	encoder   *encoder
	health    *health
	checkup   *checkup
	tasks     *tasks
	roots     roots
	secrets   *redact.Secrets
	logLevel  *logLevel
	listeners listeners
	limits    func() events.Limits
}

func (c *caller) call(ctx context.Context, r *Request, headers []mcpwire.ParamHeader) (Result, *Error) {
	limits := c.limits()
	var err *Error
	if r.Params, err = usableParams(r.Params, limits.MaxRequestBytes); err != nil {
		return Result{}, err
	}
	if len(r.Headers) > 0 {
		defer c.secrets.During(r.Headers)()
	}
	c.checkup.await(ctx)
	c.tasks.offer(r)
	var got outlined
	if c.protocol.modern() {
		got, err = c.sendWithRoots(ctx, r, headers, limits.MaxResultBytes)
	} else {
		c.logLevel.lowerTo(ctx, r.LogLevel)
		got, err = c.send(ctx, r, headers, limits.MaxResultBytes)
	}
	if err != nil {
		c.checkup.after(ctx, err)
		return Result{}, err
	}
	return Result{JSON: got.json, IsError: rawjson.View(got.outline).Get("isError").Type == gjson.True}, nil
}

// usableParams returns params as an object with no space around it.
func usableParams(params []byte, limit int) ([]byte, *Error) {
	if len(params) > limit {
		return nil, errorf(events.CauseSizeCap, "the request is %d bytes, over the limit of %d; send less, or raise maxRequestBytes",
			len(params), limit).unsent(true)
	}
	params = bytes.TrimSpace(params)
	if len(params) == 0 {
		return []byte("{}"), nil
	}
	if params[0] != '{' || params[len(params)-1] != '}' {
		return nil, errorf(events.CauseProtocol, "the request's params are not a JSON object").unsent(true)
	}
	return params, nil
}

// sendWithRoots calls a modern server, and again for as long as it asks only for roots.
func (c *caller) sendWithRoots(ctx context.Context, r *Request, headers []mcpwire.ParamHeader, limit int) (outlined, *Error) {
	var err *Error
	if r.Params, err = c.roots.completeRetry(r.Params); err != nil {
		return outlined{}, err
	}
	for round := range maxRootRounds {
		got, err := c.send(ctx, r, headers, limit)
		if err != nil {
			return outlined{}, err.unsent(err.NotRun && round == 0)
		}
		result, retry := c.roots.answer(r, got)
		if retry == nil {
			return outlined{result, got.outline}, nil
		}
		next := *r
		next.Params = retry
		r = &next
	}
	return outlined{}, errorf(events.CauseProtocol, "the server asked for roots %d times in one call", maxRootRounds)
}

func (c *caller) send(ctx context.Context, r *Request, headers []mcpwire.ParamHeader, limit int) (outlined, *Error) {
	x, err := c.encoder.call(r)
	if err != nil {
		return outlined{}, err
	}
	x.headers, x.limit, x.room = headers, limit, r.Held.Result(ctx)
	var got outlined
	if x.task == nil {
		got, err = c.health.request(ctx, x)
	} else {
		got, err = c.tasks.call(ctx, x)
	}
	if err != nil && err.code == mcp.CodeHeaderMismatch && x.modern {
		c.listeners.listChanged() // the tool may have new header annotations
	}
	return got, err
}

// logLevel is the level from which a legacy session logs. The session is shared, so
// its level only falls, and each call gets what it asked for.
type logLevel struct {
	session *session
	encoder *encoder
	sender  *sender
	limits  func() events.Limits

	// lock is held to use lowest, an index of [mcpwire.LogLevels].
	lock   chan struct{}
	lowest int
}

func newLogLevel(s *session, e *encoder, sender *sender, limits func() events.Limits) *logLevel {
	return &logLevel{session: s, encoder: e, sender: sender, limits: limits, lock: make(chan struct{}, 1), lowest: len(mcpwire.LogLevels)}
}

func (l *logLevel) lowerTo(ctx context.Context, level string) {
	wanted := slices.Index(mcpwire.LogLevels, level)
	if wanted < 0 || !l.session.profile.Load().declares("logging") {
		return
	}
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
	case <-ctx.Done():
		return
	}
	if wanted >= l.lowest {
		return
	}
	brief, cancel := context.WithTimeout(ctx, l.limits().Probe.Std())
	defer cancel()
	// The call goes ahead whatever the answer, and a server is not asked twice.
	_, _ = l.sender.send(brief, l.encoder.harmless(mcpwire.MethodSetLevel, rawjson.Object(rawjson.Set("level", rawjson.Quote(level)))))
	if ctx.Err() == nil {
		l.lowest = wanted
	}
}
