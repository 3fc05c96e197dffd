package gateway

import (
	"context"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	modernVersion = "2026-07-28"

	metaVersion      = "io.modelcontextprotocol/protocolVersion"
	metaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	metaLogLevel     = "io.modelcontextprotocol/logLevel"
	metaServerInfo   = "io.modelcontextprotocol/serverInfo"
	metaSubscription = "io.modelcontextprotocol/subscriptionId"

	methodInitialize = "initialize"
	methodCall       = "tools/call"
	methodPrompt     = "prompts/get"
	methodRead       = "resources/read"
	methodComplete   = "completion/complete"
	methodElicit     = "elicitation/create"
	methodListen     = "subscriptions/listen"

	// Everything is offered from the start, since a server that has it may be
	// added at any time.
	capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
		`"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`
)

var (
	legacyVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
	allVersions    = func() string {
		quoted := []string{quote(modernVersion)}
		for _, v := range legacyVersions {
			quoted = append(quoted, quote(v))
		}
		return array(quoted)
	}()
	logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}
)

// request is one request from a client, on any transport.
type request struct {
	message
	view
	ctx context.Context
	out sink
	// session is nil for a modern request over HTTP, and for a legacy one that
	// was sent without.
	session *session
	// header is nil on stdio.
	header http.Header

	modern bool
	// What the client can answer, and what it wants to hear of while it waits.
	capabilities, logLevel, progressToken string
}

// classify reads a request's _meta, which tells its era, or refuses it.
func (r *request) classify() *reply {
	invalid := func(format string, args ...any) *reply {
		return new(rpcError(jsonrpc.CodeInvalidParams, format, args...).as(http.StatusBadRequest))
	}
	meta, err := rawjson.Only(r.params, "_meta")
	if err != nil {
		return invalid("in params, %v", err)
	}
	var version, abilities, level gjson.Result
	meta.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case metaVersion:
			version = value
		case metaCapabilities:
			abilities = value
		case metaLogLevel:
			level = value
		case "progressToken":
			r.progressToken = value.Raw
		}
		return true
	})

	declared := first(r.header, headerVersion)
	newer := func(v string) bool { return v != "" && !slices.Contains(legacyVersions, v) }
	if r.modern = newer(version.Str) || newer(declared) && r.method != methodInitialize || r.method == "server/discover"; !r.modern {
		return nil
	}
	switch {
	case version.Str == "" && declared != "" && declared != modernVersion:
		return unsupportedVersion(declared)
	case version.Str == "":
		return invalid("params._meta needs %q", metaVersion)
	case r.header != nil && declared != version.Str:
		return headerMismatch(headerVersion, declared, version.Str)
	case version.Str != modernVersion:
		return unsupportedVersion(version.Str)
	case !abilities.IsObject():
		return invalid("params._meta needs the object %q", metaCapabilities)
	case level.Exists() && !slices.Contains(logLevels, level.Str):
		return invalid("the log level must be one of %v", logLevels)
	}
	r.capabilities, r.logLevel = abilities.Raw, level.Str
	return r.checkHeaders()
}

func unsupportedVersion(requested string) *reply {
	data := object(member{"supported", allVersions}, member{"requested", quote(requested)})
	return new(rpcErrorWith(mcp.CodeUnsupportedProtocolVersion, "unsupported protocol version", data).as(http.StatusBadRequest))
}

// dispatch answers a classified request.
func (g *Gateway) dispatch(r *request) reply {
	if !r.modern && r.session != nil {
		r.capabilities, r.logLevel = r.session.settings()
	}
	switch r.method {
	case methodCall:
		if r.Search {
			return g.callMetaTool(r)
		}
		return g.callNamed(r, tools)
	case methodPrompt:
		return g.callNamed(r, prompts)
	case methodRead:
		return g.read(r)
	case methodComplete:
		return g.complete(r)
	case "tools/list":
		return g.list(r, tools)
	case "prompts/list":
		return g.list(r, prompts)
	case "resources/list":
		return g.list(r, resources)
	case "resources/templates/list":
		return g.list(r, templates)
	}
	if r.modern {
		return g.handleModern(r)
	}
	return g.handleLegacy(r)
}

func (g *Gateway) handleModern(r *request) reply {
	switch r.method {
	case "server/discover":
		return result(with(gjson.Parse(`{"resultType":"complete",`+uncached+`}`),
			member{"supportedVersions", allVersions}, member{"capabilities", capabilities}, r.greeting(),
			member{"_meta", object(member{metaServerInfo, g.serverInfo})}))
	case methodListen:
		return g.listen(r)
	}
	return unknownMethod(r).as(http.StatusNotFound)
}

func (g *Gateway) handleLegacy(r *request) reply {
	switch r.method {
	case "ping":
		return result("{}")
	case methodInitialize, "logging/setLevel", "resources/subscribe", "resources/unsubscribe":
		if r.session == nil || r.method != methodInitialize && r.session.listener.Load() == nil {
			return rpcError(jsonrpc.CodeInvalidRequest, "%s needs a session; send initialize first", r.method).as(http.StatusBadRequest)
		}
	}
	switch r.method {
	case methodInitialize:
		return g.initialize(r)
	case "logging/setLevel":
		level := r.params.Get("level").Str
		if !slices.Contains(logLevels, level) {
			return rpcError(jsonrpc.CodeInvalidParams, "the log level must be one of %v", logLevels)
		}
		r.session.setLogLevel(level)
		return result("{}")
	case "resources/subscribe":
		return g.subscribeSession(r)
	case "resources/unsubscribe":
		r.session.unsubscribe(r.params.Get("uri").Str)
		return result("{}")
	}
	return unknownMethod(r)
}

func unknownMethod(r *request) reply {
	return rpcError(jsonrpc.CodeMethodNotFound, "there is no method %q in this version of the protocol", r.method)
}

func (g *Gateway) initialize(r *request) reply {
	version := r.params.Get("protocolVersion").Str
	if !slices.Contains(legacyVersions, version) {
		version = legacyVersions[0]
	}
	// The wait comes first: the servers that it brings are then no change.
	instructions := r.greeting()
	abilities := r.params.Get("capabilities")
	if !r.session.initialize(r.view, object(
		member{"elicitation", abilities.Get("elicitation").Raw}, member{"sampling", abilities.Get("sampling").Raw},
	)) {
		return rpcError(jsonrpc.CodeInvalidRequest, "the session has been initialized already")
	}
	return result(object(member{"protocolVersion", quote(version)}, member{"capabilities", capabilities},
		member{"serverInfo", g.serverInfo}, instructions))
}

// greeting waits for the servers that are starting, and returns the instructions.
func (r *request) greeting() member {
	r.tenant.awaitPending(r.ctx, r.sees)
	if text := r.instructions(r.ctx); text != "" {
		return member{"instructions", quote(text)}
	}
	return member{key: "instructions"}
}
