package gateway

import (
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// dispatcher gives each request to the handler of its method.
type dispatcher struct {
	observer   *observer
	handshake  handshake
	lister     lister
	calls      calls
	subscriber subscriber
}

// handle answers a request that has been read and started, and accounts for it.
func (d *dispatcher) handle(r *request) reply {
	if !r.modern && r.session != nil {
		r.version, r.capabilities, r.logLevel = r.session.Settings()
	}
	span := d.observer.requestStarted(r)
	answer := d.dispatch(r)
	d.observer.requestEnded(r, span, answer)
	return answer
}

func (d *dispatcher) dispatch(r *request) reply {
	if refusal := d.calls.router.requireToolsets(r); refusal != nil {
		return *refusal
	}
	switch r.method {
	case mcpwire.MethodCallTool:
		if r.searchMode {
			return d.calls.metaTool(r)
		}
		return d.calls.named(r, catalog.Tools)
	case mcpwire.MethodGetPrompt:
		return d.calls.named(r, catalog.Prompts)
	case mcpwire.MethodReadResource:
		return d.calls.read(r)
	case mcpwire.MethodComplete:
		return d.calls.complete(r)
	case mcpwire.MethodListTools:
		return d.lister.list(r, catalog.Tools)
	case mcpwire.MethodListPrompts:
		return d.lister.list(r, catalog.Prompts)
	case mcpwire.MethodListResources:
		return d.lister.list(r, catalog.Resources)
	case mcpwire.MethodListTemplates:
		return d.lister.list(r, catalog.Templates)
	}
	if r.modern {
		return d.dispatchModern(r)
	}
	return d.dispatchLegacy(r)
}

func (d *dispatcher) dispatchModern(r *request) reply {
	switch r.method {
	case mcpwire.MethodDiscover:
		return d.handshake.discover(r)
	case mcpwire.MethodListen:
		return d.subscriber.listen(r)
	case mcpwire.MethodGetTask:
		return withTask(r, getModernTask)
	case mcpwire.MethodUpdateTask:
		return withTask(r, updateTask)
	case mcpwire.MethodCancelTask:
		return withTask(r, cancelModernTask)
	}
	return unknownMethod(r).withStatus(http.StatusNotFound)
}

func (d *dispatcher) dispatchLegacy(r *request) reply {
	switch r.method {
	case mcpwire.MethodPing:
		return result("{}")
	case mcpwire.MethodInitialize:
		return d.handshake.initialize(r) // for which a transport always makes a session
	case mcpwire.MethodSetLevel:
		return inSession(r, d.handshake.setLogLevel)
	case mcpwire.MethodSubscribe:
		return inSession(r, d.subscriber.subscribe)
	case mcpwire.MethodUnsubscribe:
		return inSession(r, d.subscriber.unsubscribe)
	case mcpwire.MethodGetTask:
		return withTask(r, getLegacyTask)
	case mcpwire.MethodTaskResult:
		return withTask(r, taskResult)
	case mcpwire.MethodCancelTask:
		return withTask(r, cancelLegacyTask)
	case mcpwire.MethodListTasks:
		return listTasks(r)
	}
	return unknownMethod(r)
}

// inSession runs a handler that needs an initialized session.
func inSession(r *request, handle func(*request) reply) reply {
	if r.session == nil || !r.session.Initialized() {
		return *refusef(http.StatusBadRequest, "%s needs a session; send initialize first", r.method)
	}
	return handle(r)
}

func unknownMethod(r *request) reply {
	return errorf(jsonrpc.CodeMethodNotFound, "there is no method %q in this version of the protocol", r.method)
}
