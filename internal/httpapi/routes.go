package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/gateway"
)

// route is one operation: what serves it, and what the description says of it.
type route struct {
	method, path, id, summary string
	kind                      kind
	// action is what the token must allow, on the server that the path names if any.
	action access.Action
	serve  func(context.Context, *exchange) error

	query []parameter
	// request has the type of the body, and responses that of each answer, or nil.
	request   any
	responses responses
	// events has the type of each server-sent event, if the answer can be a stream.
	events map[string]any
}

type responses map[int]any

// kind is what a route does, as far as its admission and its time limit go.
type kind int

const (
	reads kind = iota
	writes
	// calls are limited by their servers, and follows by nothing.
	calls
	follows
)

func (k kind) timeout() time.Duration {
	return [...]time.Duration{reads: time.Minute, writes: 5 * time.Minute, calls: 0, follows: 0}[k]
}

const (
	get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete

	ok, created, accepted, noContent = http.StatusOK, http.StatusCreated, http.StatusAccepted, http.StatusNoContent
)

func routes() []route {
	noWait := parameter{"noWait", "boolean", "Answer 202 once the request is stored"}
	allTenants := parameter{"allTenants", "boolean", "Refused to every token: it needs the fleet key"}
	return []route{
		{
			method: get, path: "/openapi.json", id: "describe", summary: "This description",
			action: access.See, serve: describe, responses: responses{ok: events.Raw("")},
		}, {
			method: get, path: "/me", id: "getMe", summary: "Who the token is",
			action: access.See, serve: getMe, responses: responses{ok: Me{}},
		}, {
			method: get, path: "/servers", id: "listServers", summary: "How each server stands",
			action: access.See, serve: listServers, responses: responses{ok: []admin.Server{}},
			query: []parameter{{"catalog", "boolean", "Add each server's catalog"}},
		}, {
			method: post, path: "/servers", id: "applyServers", summary: "Register a set of servers",
			kind: writes, action: access.Register, serve: applyServers, request: Apply{}, responses: responses{ok: []Applied{}},
		}, {
			method: get, path: "/servers/{server}", id: "getServer", summary: "How a server stands",
			action: access.See, serve: getServer, responses: responses{ok: admin.Server{}},
			query: []parameter{{"catalog", "boolean", "Add its catalog"}},
		}, {
			method: put, path: "/servers/{server}", id: "putServer", summary: "Register a server from a config entry, in which nothing is expanded",
			kind: writes, action: access.Register, serve: putServer, request: Entry{}, responses: responses{ok: Applied{}, created: Applied{}},
			query: []parameter{{"source", "string", "What a later prune goes by"}, {"dryRun", "boolean", "Say what would change, and change nothing"}},
		}, {
			method: del, path: "/servers/{server}", id: "removeServer", summary: "Unregister a server",
			kind: writes, action: access.Register, serve: removeServer, responses: responses{noContent: nil},
		}, {
			method: post, path: "/servers/{server}/refresh", id: "refreshServer", summary: "Have a server listed again",
			kind: writes, action: access.Refresh, serve: runJob(events.Refresh), responses: responses{ok: admin.Server{}, accepted: nil}, query: []parameter{noWait},
		}, {
			method: post, path: "/servers/{server}/reconnect", id: "reconnectServer", summary: "Have a server's connection replaced",
			kind: writes, action: access.Reconnect, serve: runJob(events.Reconnect), responses: responses{ok: admin.Server{}, accepted: nil}, query: []parameter{noWait},
		}, {
			method: get, path: "/servers/{server}/activity", id: "getActivity", summary: "How a server's calls are going",
			action: access.See, serve: getActivity, responses: responses{ok: events.Activity{}},
		}, {
			method: get, path: "/activity", id: "listActivity", summary: "How every server's calls are going",
			action: access.See, serve: listActivity, responses: responses{ok: Activities{}},
		}, {
			method: get, path: "/servers/{server}/history", id: "listRevisions", summary: "A catalog's revisions, newest first",
			action: access.See, serve: listRevisions, responses: responses{ok: []events.Event{}},
		}, {
			method: get, path: "/servers/{server}/catalog", id: "getCatalog", summary: "A server's catalog",
			action: access.See, serve: getCatalog, responses: responses{ok: events.Catalog{}},
			query: []parameter{{"revision", "integer", "That of an earlier one. For an admin it has the tools that filters hide"}},
		}, {
			method: get, path: "/servers/{server}/diff", id: "compareRevisions", summary: "How two revisions differ",
			action: access.See, serve: compareRevisions, responses: responses{ok: Comparison{}},
			query: []parameter{{"from", "integer", "By default 0, the empty catalog"}, {"to", "integer", "By default the latest"}},
		}, {
			method: get, path: "/servers/{server}/held", id: "getHeld", summary: "The change that awaits approval, if any",
			action: access.SeeWithheld, serve: getHeld, responses: responses{ok: Comparison{}, noContent: nil},
			query: []parameter{{"caller", "string", "Whose own catalog it is in"}},
		}, {
			method: post, path: "/servers/{server}/approve", id: "approveChange", summary: "Release the held change that has a digest",
			kind: writes, action: access.Approve, serve: approveChange, request: Approval{}, responses: responses{noContent: nil, accepted: nil}, query: []parameter{noWait},
		}, {
			method: get, path: "/tools", id: "listTools", summary: "The tools on offer, as their servers gave them",
			action: access.See, serve: listTools, responses: responses{ok: []Tool{}},
			query: []parameter{{"server", "string", "Only this server's"}},
		}, {
			method: get, path: "/search", id: "searchTools", summary: "Find tools, best first",
			action: access.See, serve: searchTools, responses: responses{ok: []gateway.Found{}},
			query: []parameter{{"q", "string", "The words to look for"}, {"limit", "integer", "By default 10"}},
		}, {
			method: post, path: "/calls", id: "callTool", summary: "Call a tool. With Accept: text/event-stream, its progress comes first",
			kind: calls, action: access.Use, serve: callTool, request: Call{}, responses: responses{ok: Result{}},
			events: map[string]any{"notification": Notification{}, "result": Result{}},
		}, {
			method: post, path: "/tasks", id: "startTask", summary: "Call a tool as a task, which outlives the request",
			kind: calls, action: access.Use, serve: startTask, request: Call{}, responses: responses{accepted: events.Task{}},
		}, {
			method: get, path: "/tasks", id: "listTasks", summary: "The caller's tasks, newest first",
			action: access.Use, serve: listTasks, responses: responses{ok: []events.Task{}},
		}, {
			method: get, path: "/tasks/{id}", id: "getTask", summary: "A task, with its result if it has one",
			action: access.Use, serve: getTask, responses: responses{ok: events.Task{}},
			query: []parameter{{"after", "integer", "Wait up to 25 seconds for a later version than this"}},
		}, {
			method: post, path: "/tasks/{id}/answer", id: "answerTask", summary: "Answer a task's questions",
			kind: writes, action: access.Use, serve: answerTask, request: Answers{}, responses: responses{ok: events.Task{}},
		}, {
			method: post, path: "/tasks/{id}/cancel", id: "cancelTask", summary: "Cancel a task",
			kind: writes, action: access.Use, serve: cancelTask, responses: responses{ok: events.Task{}},
		}, {
			method: get, path: "/tokens", id: "listTokens", summary: "The tenant's tokens, the expired and revoked too",
			action: access.ManageTokens, serve: listTokens, responses: responses{ok: []Token{}}, query: []parameter{allTenants},
		}, {
			method: post, path: "/tokens", id: "createToken", summary: "Make a token with no more than the caller's own has",
			kind: writes, action: access.ManageTokens, serve: createToken, request: NewToken{}, responses: responses{created: Token{}},
		}, {
			method: del, path: "/tokens/{id}", id: "revokeTokens", summary: "Revoke the token with an ID, or all of a caller's. They come back as they were before",
			kind: writes, action: access.ManageTokens, serve: revokeTokens, responses: responses{ok: []Token{}},
		}, {
			method: del, path: "/callers/{caller}", id: "removeCaller", summary: "End a caller's tokens, credentials, logins, instances, catalogs and tasks",
			kind: writes, action: access.ManageTokens, serve: removeCaller, responses: responses{ok: admin.Removal{}},
		}, {
			method: get, path: "/credentials", id: "listCredentials", summary: "Who has a credential or a login of their own, never its value",
			action: access.ManageCredentials, serve: listCredentials, responses: responses{ok: []admin.Connection{}},
		}, {
			method: put, path: "/credentials/{server}/{caller}", id: "setCredential", summary: "Store a caller's own headers or variables for a server",
			kind: writes, action: access.ManageCredentials, serve: setCredential, request: Credential{}, responses: responses{noContent: nil},
		}, {
			method: del, path: "/credentials/{server}/{caller}", id: "removeCredential", summary: "Drop a caller's own credential and login",
			kind: writes, action: access.ManageCredentials, serve: removeCredential, responses: responses{noContent: nil},
		}, {
			method: get, path: "/audit", id: "readAudit", summary: "Who did what, oldest first",
			kind: follows, action: access.ReadAudit, serve: readAudit, responses: responses{ok: []audit.Record{}}, events: map[string]any{"record": audit.Record{}},
			query: []parameter{{"since", "string", "An RFC 3339 time"}, {"follow", "boolean", "Answer with a stream, which has new records too"}, allTenants},
		}, {
			method: get, path: "/events", id: "followEvents", summary: "Each server's state, and then every event, named by its type. Last-Event-ID resumes",
			kind: follows, action: access.See, serve: followEvents,
			events: map[string]any{"reset": Reset{}, "state": State{}, "*": Event{}},
			query:  []parameter{{"after", "integer", "The position to resume after, if there is no Last-Event-ID"}},
		},
	}
}
