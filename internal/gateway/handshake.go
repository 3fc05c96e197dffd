package gateway

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// handshake tells clients what the gateway is.
type handshake struct {
	info         *mcp.Implementation
	capabilities *mcp.ServerCapabilities
	fleet        func() string // may be nil
	sessions     *session.Table
	places       *session.Places
}

func newHandshake(version string, fleet func() string, sessions *session.Table, places *session.Places) handshake {
	return handshake{
		fleet: fleet, sessions: sessions, places: places,
		info: &mcp.Implementation{Name: "toolberth", Version: version},
		// Everything is declared from the start, since a server that has it may be
		// added at any time.
		capabilities: &mcp.ServerCapabilities{
			Tools:       &mcp.ToolCapabilities{ListChanged: true},
			Prompts:     &mcp.PromptCapabilities{ListChanged: true},
			Resources:   &mcp.ResourceCapabilities{ListChanged: true, Subscribe: true},
			Completions: &mcp.CompletionCapabilities{},
			Logging:     &mcp.LoggingCapabilities{}, //nolint:staticcheck // logging is deprecated, but servers use it
		},
	}
}

// discover serves the modern server/discover.
func (h handshake) discover(r *request) reply {
	instructions := awaitInstructions(r)
	capabilities := *h.capabilitiesFor(r)
	capabilities.AddExtension(mcpwire.TasksExtension, nil)
	return modernResult(marshal(&mcp.DiscoverResult{
		Meta: mcp.Meta{mcpwire.MetaServerInfo: h.info}, Cacheable: mcp.Cacheable{CacheScope: "private"},
		SupportedVersions: mcpwire.Versions, Capabilities: &capabilities, Instructions: instructions,
	}))
}

// initialize serves the legacy initialize.
func (h handshake) initialize(r *request) reply {
	version := strings.Clone(r.params.Get("protocolVersion").Str)
	if !mcpwire.IsLegacy(version) {
		version = mcpwire.LatestLegacy
	}
	// The wait comes first: the servers that it brings are then no change.
	instructions := awaitInstructions(r)
	if err := h.sessions.Initialize(r.ctx, r.session, version, r.params.Get("capabilities")); err != nil {
		return sessionFailure(h.places, err)
	}
	greeting := marshal(&mcp.InitializeResult{ProtocolVersion: version, Capabilities: h.capabilitiesFor(r), ServerInfo: h.info, Instructions: instructions})
	if version == mcpwire.LatestLegacy {
		greeting = withLegacyTasks(greeting)
	}
	return result(greeting)
}

// capabilitiesFor adds the fleets that the client would reach.
func (h handshake) capabilitiesFor(r *request) *mcp.ServerCapabilities {
	if h.fleet == nil {
		return h.capabilities
	}
	c := *h.capabilities
	c.Experimental = map[string]any{loop.FleetsKey: json.RawMessage(loop.Encode(r.view.Fleets(h.fleet())))}
	return &c
}

// awaitInstructions waits for the servers that are starting, and returns the instructions.
func awaitInstructions(r *request) string {
	r.view.AwaitPending(r.ctx)
	if r.searchMode {
		return searchInstructions(r)
	}
	return r.view.Instructions(r.ctx)
}

func marshal(result mcp.Result) string {
	data, _ := rawjson.Marshal(result) // plain data always encodes
	return rawjson.Text(data)
}

// setLogLevel serves the legacy logging/setLevel.
func (h handshake) setLogLevel(r *request) reply {
	level := r.params.Get("level").Str
	if !slices.Contains(mcpwire.LogLevels, level) {
		return errorReply(unknownLogLevel())
	}
	h.sessions.SetLogLevel(r.ctx, r.session, strings.Clone(level))
	return result("{}")
}
