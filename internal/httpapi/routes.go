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

func routes() []route {
	noWait := parameter{"noWait", "boolean", "Answer 202 once the request is stored"}
	allTenants := parameter{"allTenants", "boolean", "Refused to every token: it needs the fleet key"}
	within := parameter{"toolset", "string", "Only what this tool set has"}
	return []route{
		{
			method: http.MethodGet, path: "/openapi.json", id: "describe", summary: "This description",
			action: access.See, serve: describe, responses: responses{200: events.Raw("")},
		}, {
			method: http.MethodGet, path: "/me", id: "getMe", summary: "Who the token is",
			action: access.See, serve: getMe, responses: responses{200: Me{}},
		}, {
			method: http.MethodGet, path: "/servers", id: "listServers", summary: "How each server stands",
			action: access.See, serve: listServers, responses: responses{200: []admin.Server{}},
			query: []parameter{{"catalog", "boolean", "Add each server's catalog"}, within},
		}, {
			method: http.MethodPost, path: "/servers", id: "applyServers", summary: "Register a set of servers",
			kind: writes, action: access.Register, serve: applyServers, request: Apply{}, responses: responses{200: []Applied{}},
		}, {
			method: http.MethodGet, path: "/servers/{server}", id: "getServer", summary: "How a server stands",
			action: access.See, serve: getServer, responses: responses{200: admin.Server{}},
			query: []parameter{{"catalog", "boolean", "Add its catalog"}, within},
		}, {
			method: http.MethodPut, path: "/servers/{server}", id: "putServer", summary: "Register a server from a config entry, in which nothing is expanded",
			kind: writes, action: access.Register, serve: putServer, request: Entry{}, responses: responses{200: Applied{}, 201: Applied{}},
			query: []parameter{{"source", "string", "What a later prune goes by"}, {"dryRun", "boolean", "Say what would change, and change nothing"}},
		}, {
			method: http.MethodDelete, path: "/servers/{server}", id: "removeServer", summary: "Unregister a server",
			kind: writes, action: access.Register, serve: removeServer, responses: responses{204: nil},
		}, {
			method: http.MethodPost, path: "/servers/{server}/refresh", id: "refreshServer", summary: "Have a server listed again",
			kind: writes, action: access.Refresh, serve: runJob(events.Refresh), responses: responses{200: admin.Server{}, 202: nil}, query: []parameter{noWait},
		}, {
			method: http.MethodPost, path: "/servers/{server}/reconnect", id: "reconnectServer", summary: "Have a server's connection replaced",
			kind: writes, action: access.Reconnect, serve: runJob(events.Reconnect), responses: responses{200: admin.Server{}, 202: nil}, query: []parameter{noWait},
		}, {
			method: http.MethodGet, path: "/servers/{server}/activity", id: "getActivity", summary: "How a server's calls are going",
			action: access.See, serve: getActivity, responses: responses{200: events.Activity{}},
		}, {
			method: http.MethodGet, path: "/activity", id: "listActivity", summary: "How every server's calls are going",
			action: access.See, serve: listActivity, responses: responses{200: Activities{}},
		}, {
			method: http.MethodGet, path: "/servers/{server}/history", id: "listRevisions", summary: "A catalog's revisions, newest first",
			action: access.See, serve: listRevisions, responses: responses{200: []events.Event{}},
		}, {
			method: http.MethodGet, path: "/servers/{server}/catalog", id: "getCatalog", summary: "A server's catalog",
			action: access.See, serve: getCatalog, responses: responses{200: events.Catalog{}},
			query: []parameter{{"revision", "integer", "That of an earlier one. For an admin it has the tools that filters hide"}},
		}, {
			method: http.MethodGet, path: "/servers/{server}/diff", id: "compareRevisions", summary: "How two revisions differ",
			action: access.See, serve: compareRevisions, responses: responses{200: Comparison{}},
			query: []parameter{{"from", "integer", "By default 0, the empty catalog"}, {"to", "integer", "By default the latest"}},
		}, {
			method: http.MethodGet, path: "/servers/{server}/held", id: "getHeld", summary: "The change that awaits approval, if any",
			action: access.SeeWithheld, serve: getHeld, responses: responses{200: Comparison{}, 204: nil},
			query: []parameter{{"caller", "string", "Whose own catalog it is in"}},
		}, {
			method: http.MethodPost, path: "/servers/{server}/approve", id: "approveChange", summary: "Release the held change that has a digest",
			kind: writes, action: access.Approve, serve: approveChange, request: Approval{}, responses: responses{204: nil, 202: nil}, query: []parameter{noWait},
		}, {
			method: http.MethodGet, path: "/tools", id: "listTools", summary: "The tools on offer, as their servers gave them",
			action: access.See, serve: listTools, responses: responses{200: []Tool{}},
			query: []parameter{{"server", "string", "Only this server's"}, within},
		}, {
			method: http.MethodGet, path: "/search", id: "searchTools", summary: "Find tools, best first",
			action: access.See, serve: searchTools, responses: responses{200: []gateway.Found{}},
			query: []parameter{{"q", "string", "The words to look for"}, {"limit", "integer", "By default 10"}, within},
		}, {
			method: http.MethodGet, path: "/cost", id: "getCost", summary: "What each server and tool set takes of a model's context, and what providers refuse",
			action: access.See, serve: getCost, responses: responses{200: gateway.Cost{}},
			query: []parameter{{"server", "string", "Only this server, with each of its tools"}, within},
		}, {
			method: http.MethodGet, path: "/toolsets", id: "listToolsets", summary: "The tool sets, with how many tools each has",
			action: access.See, serve: listToolsets, responses: responses{200: []admin.Toolset{}},
		}, {
			method: http.MethodPost, path: "/toolsets", id: "applyToolsets", summary: "Store tool sets",
			kind: writes, action: access.Register, serve: applyToolsets, request: ApplyToolsets{}, responses: responses{200: []Applied{}},
		}, {
			method: http.MethodDelete, path: "/toolsets/{toolset}", id: "removeToolset", summary: "Remove a tool set, whose tokens then allow nothing",
			kind: writes, action: access.Register, serve: removeToolset, responses: responses{204: nil},
		}, {
			method: http.MethodPost, path: "/calls", id: "callTool", summary: "Call a tool. With Accept: text/event-stream, its progress comes first",
			kind: calls, action: access.Use, serve: callTool, request: Call{}, responses: responses{200: Result{}},
			events: map[string]any{"notification": Notification{}, "result": Result{}},
		}, {
			method: http.MethodPost, path: "/tasks", id: "startTask", summary: "Call a tool as a task, which outlives the request",
			kind: calls, action: access.Use, serve: startTask, request: Call{}, responses: responses{202: events.Task{}},
		}, {
			method: http.MethodGet, path: "/tasks", id: "listTasks", summary: "The caller's tasks, newest first",
			action: access.Use, serve: listTasks, responses: responses{200: []events.Task{}},
		}, {
			method: http.MethodGet, path: "/tasks/{id}", id: "getTask", summary: "A task, with its result if it has one",
			action: access.Use, serve: getTask, responses: responses{200: events.Task{}},
			query: []parameter{{"after", "integer", "Wait up to 25 seconds for a later version than this"}},
		}, {
			method: http.MethodPost, path: "/tasks/{id}/answer", id: "answerTask", summary: "Answer a task's questions",
			kind: writes, action: access.Use, serve: answerTask, request: Answers{}, responses: responses{200: events.Task{}},
		}, {
			method: http.MethodPost, path: "/tasks/{id}/cancel", id: "cancelTask", summary: "Cancel a task",
			kind: writes, action: access.Use, serve: cancelTask, responses: responses{200: events.Task{}},
		}, {
			method: http.MethodGet, path: "/approvals", id: "listApprovals", summary: "The calls that await approval, oldest first, without arguments that are large",
			action: access.Decide, serve: listApprovals, responses: responses{200: []events.ApprovalRequest{}},
		}, {
			method: http.MethodGet, path: "/approvals/{id}", id: "getApproval", summary: "A held call, with its arguments",
			action: access.Decide, serve: getApproval, responses: responses{200: events.ApprovalRequest{}},
		}, {
			method: http.MethodPost, path: "/approvals/{id}/allow", id: "allowCall", summary: "Let a held call run, once. It is safe to repeat",
			kind: writes, action: access.Decide, serve: decideApproval(true), request: DecisionNote{}, responses: responses{200: events.ApprovalRequest{}},
		}, {
			method: http.MethodPost, path: "/approvals/{id}/deny", id: "denyCall", summary: "Refuse a held call. It is safe to repeat",
			kind: writes, action: access.Decide, serve: decideApproval(false), request: DecisionNote{}, responses: responses{200: events.ApprovalRequest{}},
		}, {
			method: http.MethodGet, path: "/tokens", id: "listTokens", summary: "The tenant's tokens, the expired and revoked too",
			action: access.ManageTokens, serve: listTokens, responses: responses{200: []Token{}}, query: []parameter{allTenants},
		}, {
			method: http.MethodPost, path: "/tokens", id: "createToken", summary: "Make a token with no more than the caller's own has",
			kind: writes, action: access.ManageTokens, serve: createToken, request: NewToken{}, responses: responses{201: Token{}},
		}, {
			method: http.MethodDelete, path: "/tokens/{id}", id: "revokeTokens", summary: "Revoke the token with an ID, or all of a caller's. They come back as they were before",
			kind: writes, action: access.ManageTokens, serve: revokeTokens, responses: responses{200: []Token{}},
		}, {
			method: http.MethodDelete, path: "/callers/{caller}", id: "removeCaller", summary: "End a caller's tokens, credentials, logins, instances, catalogs and tasks",
			kind: writes, action: access.ManageTokens, serve: removeCaller, responses: responses{200: admin.Removal{}},
		}, {
			method: http.MethodGet, path: "/credentials", id: "listCredentials", summary: "Who has a credential or a login of their own, never its value",
			action: access.ManageCredentials, serve: listCredentials, responses: responses{200: []admin.Connection{}},
		}, {
			method: http.MethodPut, path: "/credentials/{server}/{caller}", id: "setCredential", summary: "Store a caller's own headers or variables for a server",
			kind: writes, action: access.ManageCredentials, serve: setCredential, request: Credential{}, responses: responses{204: nil},
		}, {
			method: http.MethodDelete, path: "/credentials/{server}/{caller}", id: "removeCredential", summary: "Drop a caller's own credential and login",
			kind: writes, action: access.ManageCredentials, serve: removeCredential, responses: responses{204: nil},
		}, {
			method: http.MethodGet, path: "/audit", id: "readAudit", summary: "Who did what, oldest first",
			kind: follows, action: access.ReadAudit, serve: readAudit, responses: responses{200: []audit.Record{}}, events: map[string]any{"record": audit.Record{}},
			query: []parameter{{"since", "string", "An RFC 3339 time"}, {"follow", "boolean", "Answer with a stream, which has new records too"}, allTenants},
		}, {
			method: http.MethodGet, path: "/events", id: "followEvents", summary: "Each server's state, and then every event, named by its type. Last-Event-ID resumes",
			kind: follows, action: access.See, serve: followEvents,
			events: map[string]any{"reset": Reset{}, "state": State{}, "*": Event{}},
			query:  []parameter{{"after", "integer", "The position to resume after, if there is no Last-Event-ID"}},
		},
	}
}
