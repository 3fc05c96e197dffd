// Package mcptest is a scripted MCP server for tests, fault runs and
// benchmarks. It speaks raw JSON over streamable HTTP, legacy SSE and stdio, in
// either protocol era, and counts what is done to it.
//
//	s := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "block")})
//	connect(s.Endpoint(events.HTTP)) // or events.SSE, or events.Stdio
//	s.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 1 })
//	s.SetTools(mcptest.Tool("other")) // notifies
//	heal := s.Answer("tools/list", mcptest.Fail(-32603, "broken"))
//	heal()
//
// Definitions, parameters and results are JSON text, sent as they are given,
// valid or not. Every method of a [Server] is safe to call from any goroutine,
// a [Hook] included.
//
// # Faults
//
// [Server.Intercept], [Server.Answer] and [Server.Hold] take over a method.
// [Server.DropSessions], [Server.BreakStreams], [Server.RefuseStreams],
// [Server.RequireAuth] and [Server.Down] act on the transport.
//
// # Tools
//
// A tool can be called only while it is listed. Its name selects what it does,
// unless [Server.Handle] says otherwise:
//
//	block     waits for Server.Unblock or for cancellation
//	sleep     waits {"ms":N}
//	progress  reports {"steps":N} (default 3) steps, {"ms":N} apart
//	log       sends {"message":S} as a log notification
//	big       returns a text of {"bytes":N} bytes
//	error     returns a result with isError
//	fail      returns JSON-RPC error -32050, with data
//	cut       counts as run, then cuts the connection (a child exits)
//	elicit    asks the client for input, and returns its answer as text
//	sample    the same, with sampling/createMessage
//	roots     the same, with roots/list
//	counter   returns 1, 2, 3... per session or child (modern HTTP: per server)
//
// Any other name, such as echo, returns the arguments byte for byte, as text
// and as structuredContent. A call with an "id" argument is counted under it:
// see [Server.ExecutionsOf].
//
// # Stdio
//
// A stdio server is the test binary run again, piping its standard streams to
// the Server over loopback, so it is scripted and counted like any other. Call
// [Main] first in TestMain, and see [Child].
//
// # Many servers
//
// A Server is an http.Handler with no goroutines of its own. A [Farm] hosts
// thousands on one listener.
package mcptest
