package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// errCancelled is why a request's context ends when its client cancels it. Such a
// request gets no reply.
var errCancelled = errors.New("the client cancelled the request")

// scope is an endpoint as one caller has it.
type scope struct {
	view       catalog.View
	searchMode bool
	// agent is [Endpoint.Agent].
	agent string
	// holdListsUntil is when [Endpoint.ListWait] ends.
	holdListsUntil time.Time
	// arrival is the HTTP request, for which publicURL is [Options.PublicURL]. Both are nil on stdio.
	arrival   *http.Request
	publicURL func(*http.Request) string
}

func (s scope) owner() session.Owner { return session.OwnerOf(s.view, s.searchMode) }

// sink takes the messages that go to a client ahead of a request's reply.
type sink interface {
	send(mcpwire.Outgoing) error
}

// request is one request from a client, on any transport. Its texts share the bytes
// that it came in.
type request struct {
	scope
	out sink
	// session is nil for a modern request over HTTP, and for a legacy one that
	// was sent without.
	session *session.Session
	// header is nil on stdio.
	header http.Header
	// listening, if set, is closed once a listen request hears of changes to lists.
	listening chan struct{}
	// held counts its bytes and those of its result, and upload is the meter of the former.
	// The transport releases it once it has replied.
	held   budget.Reservation
	upload budget.Meter

	// Set by read.
	id     string // raw JSON
	method string
	params gjson.Result
	modern bool
	// version is a legacy client's, if its session or its header tells it.
	version string
	// What the client can answer, and what it wants to hear of while it waits.
	capabilities, logLevel, progressToken string

	// Set by start.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// read parses a message and, if it is a request, makes it this one or refuses it.
func (r *request) read(data []byte) (mcpwire.Message, *reply) {
	m, err := mcpwire.ParseStrict(data)
	r.id, r.method, r.params = rawjson.Text(m.ID), m.Method, rawjson.View(m.Params)
	if err == nil && r.expectsReply() {
		err = r.readMeta()
	}
	r.unshareTexts(len(data))
	return m, malformed(err)
}

// expectsReply tells a request from a notification or a response.
func (r *request) expectsReply() bool { return r.id != "" && r.method != "" }

// readMeta reads _meta, which tells the request's era, and checks it against the headers.
func (r *request) readMeta() *jsonrpc.Error {
	meta, err := rawjson.Only(r.params, "_meta")
	if err != nil {
		return mcpwire.Errorf(jsonrpc.CodeInvalidParams, "in params, %v", err)
	}
	var version, capabilities, level gjson.Result
	meta.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case mcpwire.MetaVersion:
			version = value
		case mcpwire.MetaCapabilities:
			capabilities = value
		case mcpwire.MetaLogLevel:
			level = value
		case mcpwire.MetaProgressToken:
			r.progressToken = value.Raw
		}
		return true
	})

	declared := mcpwire.FirstHeader(r.header, mcpwire.HeaderVersion)
	newer := func(v string) bool { return v != "" && !mcpwire.IsLegacy(v) }
	r.modern = newer(version.Str) || newer(declared) && r.method != mcpwire.MethodInitialize || r.method == mcpwire.MethodDiscover
	switch {
	case !r.modern:
		r.version = declared
		return nil
	case version.Str == "" && declared != "" && declared != mcpwire.FirstModern:
		return mcpwire.UnsupportedVersion(declared)
	case version.Str == "":
		return mcpwire.Errorf(jsonrpc.CodeInvalidParams, "params._meta needs %q", mcpwire.MetaVersion)
	case r.header != nil && declared != version.Str:
		return mcpwire.HeaderMismatch(mcpwire.HeaderVersion, declared, version.Str)
	case version.Str != mcpwire.FirstModern:
		return mcpwire.UnsupportedVersion(version.Str)
	case !capabilities.IsObject():
		return mcpwire.Errorf(jsonrpc.CodeInvalidParams, "params._meta needs the object %q", mcpwire.MetaCapabilities)
	case level.Exists() && !slices.Contains(mcpwire.LogLevels, level.Str):
		return unknownLogLevel()
	}
	r.capabilities, r.logLevel = capabilities.Raw, level.Str
	if r.header == nil {
		return nil
	}
	return mcpwire.CheckHeaders(r.header, r.method, r.params)
}

func unknownLogLevel() *jsonrpc.Error {
	return mcpwire.Errorf(jsonrpc.CodeInvalidParams, "the log level must be one of %v", mcpwire.LogLevels)
}

// start gives the request its context, and lets its session's client cancel it. The
// transport calls finish once it has replied.
func (r *request) start(ctx context.Context) {
	r.ctx, r.cancel = context.WithCancelCause(r.held.Attach(ctx))
	if r.session != nil {
		r.session.Started(r.id, r)
	}
}

func (r *request) finish() {
	r.cancel(nil)
	if r.session != nil {
		r.session.Finished(r.id, r)
	}
}

// Cancel ends a request that its client has given up.
func (r *request) Cancel() { r.cancel(errCancelled) }

func (r *request) cancelled() bool { return errors.Is(context.Cause(r.ctx), errCancelled) }

// identity says on whose behalf the request goes to a server.
func (r *request) identity() client.Caller {
	caller := client.Caller{Assertion: r.view.Caller.Signed(), Local: r.view.Local(), Agent: r.agent}
	if r.session != nil {
		caller.Session = r.session.ID()
	}
	return caller
}

// notify passes on a server's progress or log message, if the request asked for it.
func (r *request) notify(method string, raw []byte) {
	params := rawjson.View(raw)
	text := params.Raw
	switch {
	case method != mcpwire.NotifyProgress:
		if r.logLevel == "" {
			return
		}
	case r.progressToken == "":
		return
	case params.Get(mcpwire.MetaProgressToken).Raw != r.progressToken: // the call began with another request
		text = rawjson.With(params, rawjson.Set(mcpwire.MetaProgressToken, r.progressToken))
	}
	_ = r.out.send(mcpwire.Notification(method, text)) // a client that has gone ends the request's context
}

// result returns a result of the gateway's own making, in the client's era.
func (r *request) result(json string) reply {
	if r.modern {
		return modernResult(json)
	}
	return result(json)
}

// stringParam returns a member that must be a string, and must be there once.
func stringParam(object gjson.Result, key string) (string, *reply) {
	value, err := rawjson.Only(object, key)
	if err == nil && value.Type != gjson.String {
		err = fmt.Errorf("%q must be a string", key)
	}
	if err != nil {
		return "", new(errorf(jsonrpc.CodeInvalidParams, "in params, %v", err))
	}
	return unshare(value.Str, len(object.Raw)), nil
}
