package upstream

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/redact"
)

// profileAge is how long what a modern server said about itself is trusted. It
// has no session, so it can be replaced without the connection noticing.
const profileAge = 30 * time.Second

// session agrees on a protocol version with the server, and keeps its profile.
type session struct {
	life      *lifetime
	transport transport
	protocol  *protocol
	encoder   *encoder
	sender    *sender
	secrets   *redact.Secrets
	limits    func() events.Limits
	pinned    string // the version that the endpoint asks for, if any
	auth      Authorizer
	memory    *Memory

	profile atomic.Pointer[profile] // nil until the handshake is done
}

// discover and initialize leave a refused token alone with keepToken; see [exchange].
func (s *session) discover(ctx context.Context, version string, keepToken bool) *Error {
	for retried := false; ; retried = true {
		s.protocol.set(version)
		x := s.encoder.harmless(mcpwire.MethodDiscover, "{}")
		x.handshake, x.keepToken = true, keepToken
		got, err := s.sender.send(ctx, x)
		var offered gjson.Result
		switch {
		case err == nil:
			offered = rawjson.View(got.json).Get("supportedVersions")
		case err.code == mcp.CodeUnsupportedProtocolVersion:
			offered = rawjson.View(err.Server).Get("data.supported")
		default:
			return err.during(mcpwire.MethodDiscover)
		}
		shared := s.sharedModernVersion(offered)
		if err == nil && shared == version {
			s.profile.Store(discoveredProfile(got.json))
			return nil
		}
		if shared == "" || retried {
			err = errorf(events.CauseProtocol, "the server does not speak protocol %s; it offers %s",
				version, cmp.Or(s.secrets.Quote(offered.Raw), "no other"))
			if offered.IsArray() {
				err.code = mcp.CodeUnsupportedProtocolVersion
			}
			return err
		}
		version = shared
	}
}

func (s *session) sharedModernVersion(offered gjson.Result) string {
	ours := mcpwire.Versions
	if s.pinned != "" {
		ours = []string{s.pinned}
	}
	for _, version := range ours {
		if mcpwire.IsModern(version) && slices.ContainsFunc(offered.Array(), func(v gjson.Result) bool { return v.Str == version }) {
			return version
		}
	}
	return ""
}

func (s *session) initialize(ctx context.Context, keepToken bool) *Error {
	s.protocol.set("")
	x := s.encoder.initialize()
	x.handshake, x.keepToken = true, keepToken
	got, err := s.sender.send(ctx, x)
	if err != nil {
		return err.during(mcpwire.MethodInitialize)
	}
	result := rawjson.View(got.json)
	// A date that is not a release is let through: early servers name drafts.
	version := strings.Clone(result.Get("protocolVersion").Str)
	if !mcpwire.IsVersion(version) || version < "2024" || version > mcpwire.Versions[0] {
		return errorf(events.CauseProtocol, "the server chose protocol version %q; toolberth speaks %s",
			s.secrets.Quote(version), strings.Join(mcpwire.Versions, ", "))
	}
	s.protocol.set(min(version, mcpwire.LatestLegacy))
	s.profile.Store(newProfile(result, result.Get("serverInfo")))
	// A server that merely dislikes the notification may still serve.
	if err := s.transport.send(ctx, mcpwire.Initialized.Bytes()); err != nil && !err.rejected() {
		if ctx.Err() != nil {
			err = interrupted(ctx, true)
		}
		return err.during(mcpwire.NotifyInitialized)
	}
	return nil
}

// freshProfile returns the profile, after asking a modern server again if it is old.
// If that fails, the listing that follows tells whether it matters.
func (s *session) freshProfile(ctx context.Context) *profile {
	if s.protocol.modern() && time.Since(s.profile.Load().at) >= profileAge {
		ctx, cancel := context.WithTimeout(ctx, s.limits().Probe.Std())
		defer cancel()
		if got, err := s.sender.send(ctx, s.encoder.harmless(mcpwire.MethodDiscover, "{}")); err == nil {
			s.profile.Store(discoveredProfile(got.json))
		}
	}
	return s.profile.Load()
}
