package upstream

import (
	"cmp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// protocol is the version in use. Only the handshake sets it, and it is empty until
// initialize has been answered.
type protocol struct{ current atomic.Pointer[string] }

func (p *protocol) set(version string) { p.current.Store(&version) }

func (p *protocol) version() string {
	if version := p.current.Load(); version != nil {
		return *version
	}
	return ""
}

func (p *protocol) modern() bool { return mcpwire.IsModern(p.version()) }

// encoder numbers requests, and writes them for the protocol version in use.
type encoder struct {
	protocol              *protocol
	limits                func() events.Limits
	pinned                string
	clientInfo            []byte
	lineage               loop.Lineage
	hasRoots, interactive bool
	noSampling, apps      bool

	lastID atomic.Int64
}

func newEncoder(e *events.Endpoint, o Options, p *protocol) *encoder {
	info, _ := rawjson.Marshal(mcp.Implementation{Name: "toolberth", Version: cmp.Or(o.Version, "dev")}) // strings always encode
	return &encoder{
		protocol: p, limits: o.Limits, pinned: e.Protocol, clientInfo: info, hasRoots: len(e.Roots) > 0, interactive: e.Interactive,
		noSampling: e.NoSampling, apps: o.Apps, lineage: loop.ParseLineage(e.Env[loop.Variable]),
	}
}

// call returns the exchange for a caller's request, whose params are an object with
// no space around it.
func (e *encoder) call(r *Request) (*exchange, *Error) {
	params := rawjson.View(r.Params)
	meta, err := rawjson.Only(params, "_meta")
	if err != nil {
		return nil, ambiguousParams(err)
	}
	x := &exchange{method: r.Method, call: r, callbacks: callbacks{onNotify: r.OnNotify}}
	if token := rawjson.Get(meta, mcpwire.MetaProgressToken); token.Type == gjson.String || token.Type == gjson.Number {
		x.token = strings.Clone(token.Raw)
	}
	if r.mayBeTask {
		x.task = newServerTask(x)
	}
	e.encode(x, params.Raw, meta)
	return x, nil
}

func ambiguousParams(err error) *Error {
	return errorf(events.CauseProtocol, "in the request's params, %v", err).unsent(true)
}

// harmless returns a request of our own, whose params have no _meta.
func (e *encoder) harmless(method, params string) *exchange {
	x := &exchange{method: method, limit: max(e.limits().MaxListingBytes, 1<<20), repeatable: true}
	e.encode(x, params, gjson.Result{})
	return x
}

// ping returns the least that can be asked of a server.
func (e *encoder) ping() *exchange {
	if e.protocol.modern() {
		return e.harmless(mcpwire.MethodDiscover, "{}")
	}
	return e.harmless(mcpwire.MethodPing, "{}")
}

// initialize does without the go-sdk's type for its params, which always declares roots.
func (e *encoder) initialize() *exchange {
	const interactive = `{"elicitation":{"form":{},"url":{}},"sampling":{}}`
	return e.harmless(mcpwire.MethodInitialize, rawjson.Object(
		rawjson.Set("protocolVersion", rawjson.Quote(cmp.Or(e.pinned, mcpwire.LatestLegacy))),
		rawjson.Set("capabilities", string(e.appendLineage(e.appendCapabilities(nil, []byte(interactive), false)))),
		rawjson.Set("clientInfo", string(e.clientInfo)),
	))
}

// encode gives x its ID and body. Nothing in params changes but meta, which is their
// member _meta, and whose place is known, so that they are not read again.
func (e *encoder) encode(x *exchange, params string, meta gjson.Result) {
	x.id, x.modern = e.lastID.Add(1), e.protocol.modern()
	var space [512]byte
	ours := e.appendMeta(space[:0], x, meta)

	if len(params) > budget.Uncounted {
		x.pieces = inPieces(string(mcpwire.StartRequest(x.id, x.method, 0)), params, meta, string(ours))
		return
	}
	b := mcpwire.StartRequest(x.id, x.method, len(params)+len(ours))
	switch {
	case meta.Exists():
		b = append(append(append(b, params[:meta.Index]...), ours...), params[meta.Index+len(meta.Raw):]...)
	case len(ours) > len("{}"):
		b = rawjson.AppendMember(append(b, params...), "_meta", ours)
	default:
		b = append(b, params...)
	}
	x.body = mcpwire.EndRequest(b)
}

// inPieces returns a request whose params have ours in place of meta, without copying them.
func inPieces(start, params string, meta gjson.Result, ours string) *mcpwire.Outgoing {
	switch open := params[:len(params)-1]; {
	case meta.Exists():
		return &mcpwire.Outgoing{start, params[:meta.Index], ours, params[meta.Index+len(meta.Raw):], "}"}
	case ours == "{}":
		return &mcpwire.Outgoing{start, params, "}"}
	case strings.TrimSpace(open) == "{":
		return &mcpwire.Outgoing{start, open, `"_meta":`, ours, "}}"}
	default:
		return &mcpwire.Outgoing{start, open, `,"_meta":`, ours, "}}"}
	}
}

// hopKeys removes the keys of _meta that describe one hop, and so are never passed on.
var hopKeys = []rawjson.Member{
	anyCase(mcpwire.MetaProgressToken, ""), anyCase(mcpwire.MetaVersion, ""), anyCase(mcpwire.MetaClientInfo, ""),
	anyCase(mcpwire.MetaCapabilities, ""), anyCase(mcpwire.MetaLogLevel, ""),
}

// PassedMeta returns what a server gets of a caller's _meta.
func PassedMeta(meta gjson.Result) gjson.Result { return gjson.Parse(rawjson.With(meta, hopKeys...)) }

// appendMeta appends the _meta to send: the caller's, with our keys for theirs.
// Callers choose their progress tokens alone, so the request's ID stands in.
func (e *encoder) appendMeta(b []byte, x *exchange, meta gjson.Result) []byte {
	b = rawjson.AppendWith(b, meta, hopKeys...)
	var call Request
	if x.isCall() {
		call = *x.call
	} else if x.task != nil {
		call.Capabilities = x.task.call.call.Capabilities
	}
	var value [128]byte
	if x.token != "" || call.Progress || call.Clock != nil && call.Method == mcpwire.MethodCallTool {
		b = rawjson.AppendMember(b, mcpwire.MetaProgressToken, strconv.AppendInt(value[:0], x.id, 10))
	}
	if !x.modern {
		return b
	}
	b = rawjson.AppendMember(b, mcpwire.MetaVersion, rawjson.AppendString(value[:0], e.protocol.version()))
	b = rawjson.AppendMember(b, mcpwire.MetaClientInfo, e.clientInfo)
	capabilities := e.appendCapabilities(value[:0], call.Capabilities, x.task != nil)
	if x.method == mcpwire.MethodDiscover {
		capabilities = e.appendLineage(capabilities)
	}
	b = rawjson.AppendMember(b, mcpwire.MetaCapabilities, capabilities)
	if call.LogLevel != "" {
		b = rawjson.AppendMember(b, mcpwire.MetaLogLevel, rawjson.AppendString(value[:0], call.LogLevel))
	}
	return b
}

// appendCapabilities appends what this client can do for a caller that can do
// the given things.
func (e *encoder) appendCapabilities(dst, callers []byte, takesTasks bool) []byte {
	const apps = `"` + mcpwire.AppsExtension + `":` + mcpwire.AppsSettings
	dst = append(dst, "{}"...)
	if e.hasRoots {
		dst = rawjson.AppendMember(dst, "roots", "{}")
	}
	if e.interactive && rawjson.Check(callers) == nil {
		for _, name := range [...]string{"elicitation", "sampling"} {
			if v := rawjson.View(callers).Get(name); v.IsObject() && (name != "sampling" || !e.noSampling) {
				dst = rawjson.AppendMember(dst, name, v.Raw)
			}
		}
	}
	switch {
	case takesTasks && e.apps:
		return rawjson.AppendMember(dst, "extensions", `{"`+mcpwire.TasksExtension+`":{},`+apps+`}`)
	case takesTasks:
		return rawjson.AppendMember(dst, "extensions", mcpwire.TasksDeclared)
	case e.apps:
		return rawjson.AppendMember(dst, "extensions", `{`+apps+`}`)
	}
	return dst
}

// appendLineage repeats a child's lineage, if it has one, in a handshake's capabilities.
func (e *encoder) appendLineage(capabilities []byte) []byte {
	if len(e.lineage) == 0 {
		return capabilities
	}
	return rawjson.AppendMember(capabilities, "experimental", rawjson.Object(rawjson.Set(loop.LineageKey, loop.Encode(e.lineage))))
}

// anyCase returns a member that replaces all that a server could take for it.
func anyCase(key, value string) rawjson.Member {
	return rawjson.Member{Key: key, Value: value, AnyCase: true}
}

func uriParams(uri string) string { return rawjson.Object(rawjson.Set("uri", rawjson.Quote(uri))) }
