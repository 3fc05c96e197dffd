package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// dialect is the protocol version in use. The zero value is that of initialize.
type dialect struct {
	version string
	modern  bool
	// meta has the members that every modern request's _meta begins with.
	meta string
}

// profile is what a server says about itself.
type profile struct {
	capabilities, serverInfo, instructions string
	at                                     time.Time
	// announces says whether changes are notified; it is tools that matter most.
	announces bool
}

func (p *profile) declares(capability string) bool {
	v := gjson.Get(p.capabilities, capability)
	return v.Type != gjson.Null && v.Type != gjson.False
}

func (c *Conn) learn(result, serverInfo gjson.Result) {
	p := &profile{
		capabilities: objectText(result.Get("capabilities")), serverInfo: objectText(serverInfo),
		instructions: strings.Clone(result.Get("instructions").Str), at: time.Now(),
	}
	p.announces = p.declares("tools.listChanged") ||
		!p.declares("tools") && (p.declares("prompts.listChanged") || p.declares("resources.listChanged"))
	c.profile.Store(p)
}

// objectText returns a copy of v's JSON if it is an object, and otherwise "".
func objectText(v gjson.Result) string {
	if !v.IsObject() {
		return ""
	}
	return strings.Clone(v.Raw)
}

func (c *Conn) handshake(ctx context.Context, skipProbe bool) *Error {
	switch pinned := c.endpoint.Protocol; {
	case pinned >= mcpwire.FirstModern:
		return c.discover(ctx, pinned)
	case pinned != "" || skipProbe:
		return c.initialize(ctx)
	}
	probe, cancel := context.WithTimeout(ctx, c.opts.Limits().Probe.Std())
	probeErr := c.discover(probe, mcpwire.Versions[0])
	cancel()
	if probeErr == nil || !c.mayBeLegacy(probeErr) {
		return probeErr
	}
	if ctx.Err() != nil {
		return interrupted(ctx, true).during(mcpwire.MethodDiscover)
	}
	err := c.initialize(ctx)
	switch {
	case err == nil || !err.rejected():
	case probeErr.code == mcp.CodeUnsupportedProtocolVersion && err.code == probeErr.code:
		return probeErr
	case probeErr.Cause == events.CauseTimeout || probeErr.Cause == events.CauseTransport:
		// It was a modern server that was slow to start.
		if c.discover(ctx, mcpwire.Versions[0]) == nil {
			return nil
		}
	}
	return err
}

// mayBeLegacy reports whether a legacy server could fail the probe in this way.
// A server that is only overloaded must not be downgraded for it.
func (c *Conn) mayBeLegacy(err *Error) bool {
	if err.Cause == events.CauseAuth {
		// Some answer 401 to any request without a session.
		return c.opts.Auth == nil
	}
	return c.failure() == nil && !err.transient() && (err.Cause == events.CauseTimeout || !err.NotRun || err.status == http.StatusRequestEntityTooLarge)
}

func (c *Conn) discover(ctx context.Context, version string) *Error {
	for retried := false; ; retried = true {
		meta := fmt.Sprintf(`%q:%q,%q:%s`, mcp.MetaKeyProtocolVersion, version, mcp.MetaKeyClientInfo, c.clientInfo())
		c.dialect.Store(&dialect{version: version, modern: true, meta: meta})
		x := c.harmless(mcpwire.MethodDiscover, "{}")
		x.handshake = true
		raw, err := c.attempt(ctx, x)
		var offered gjson.Result
		switch {
		case err == nil:
			offered = rawjson.View(raw).Get("supportedVersions")
		case err.code == mcp.CodeUnsupportedProtocolVersion:
			offered = rawjson.View(err.Server).Get("data.supported")
		default:
			return err.during(mcpwire.MethodDiscover)
		}
		shared := c.sharedModernVersion(offered)
		if err == nil && shared == version {
			c.learnDiscovered(raw)
			return nil
		}
		if shared == "" || retried {
			err = errorf(events.CauseProtocol, "the server does not speak protocol %s; it offers %s",
				version, cmp.Or(c.secrets.quote(offered.Raw), "no other"))
			if offered.IsArray() {
				err.code = mcp.CodeUnsupportedProtocolVersion
			}
			return err
		}
		version = shared
	}
}

func (c *Conn) learnDiscovered(raw []byte) {
	result := rawjson.View(raw)
	info := result.Get("_meta").Get(gjson.Escape(mcp.MetaKeyServerInfo))
	if !info.Exists() {
		info = result.Get("serverInfo")
	}
	c.learn(result, info)
}

func (c *Conn) sharedModernVersion(offered gjson.Result) string {
	ours := mcpwire.Versions
	if c.endpoint.Protocol != "" {
		ours = []string{c.endpoint.Protocol}
	}
	for _, version := range ours {
		if version >= mcpwire.FirstModern && slices.ContainsFunc(offered.Array(), func(v gjson.Result) bool { return v.Str == version }) {
			return version
		}
	}
	return ""
}

func (c *Conn) initialize(ctx context.Context) *Error {
	c.dialect.Store(new(dialect))
	x := c.initializeRequest()
	x.handshake = true
	raw, err := c.attempt(ctx, x)
	if l, ok := c.link.(*streamable); ok && x.session != "" {
		l.session.Store(new(x.session)) // even after a failure, so that Close ends it
	}
	if err != nil {
		return err.during(mcpwire.MethodInitialize)
	}
	result := rawjson.View(raw)
	// A date that is not a release is let through: early servers name drafts.
	version := strings.Clone(result.Get("protocolVersion").Str)
	if !mcpwire.IsVersion(version) || version < "2024" || version > mcpwire.Versions[0] {
		return errorf(events.CauseProtocol, "the server chose protocol version %q; toolberth speaks %s",
			c.secrets.quote(version), strings.Join(mcpwire.Versions, ", "))
	}
	c.dialect.Store(&dialect{version: min(version, mcpwire.LatestLegacy)})
	c.learn(result, result.Get("serverInfo"))
	// A server that merely dislikes the notification may still serve.
	if err := c.link.send(ctx, []byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)); err != nil && !err.rejected() {
		if ctx.Err() != nil {
			err = interrupted(ctx, true)
		}
		return err.during("notifications/initialized")
	}
	return nil
}

func (c *Conn) initializeRequest() *exchange {
	const interactive = `{"elicitation":{"form":{},"url":{}},"sampling":{}}`
	x := c.harmless(mcpwire.MethodInitialize, fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`,
		cmp.Or(c.endpoint.Protocol, mcpwire.LatestLegacy), c.appendCapabilities(nil, []byte(interactive)), c.clientInfo()))
	x.sessionless = true
	return x
}

func (c *Conn) clientInfo() []byte {
	return append(rawjson.AppendString([]byte(`{"name":"toolberth","version":`), cmp.Or(c.opts.Version, "dev")), '}')
}

// appendCapabilities appends what this client can do for a caller that can do
// the given things. Roots are the endpoint's, never a caller's.
func (c *Conn) appendCapabilities(dst, callers []byte) []byte {
	dst = append(dst, '{')
	if len(c.endpoint.Roots) > 0 {
		dst = appendMember(dst, "roots", "{}")
	}
	if c.endpoint.Interactive && rawjson.Check(callers) == nil {
		for _, name := range [...]string{"elicitation", "sampling"} {
			if v := rawjson.View(callers).Get(name); v.IsObject() {
				dst = appendMember(dst, name, v.Raw)
			}
		}
	}
	return append(dst, '}')
}
