// Package mcpwire is MCP as it travels, for both ends of a connection: the gateway
// serves clients with it, and upstream speaks to servers. It decodes nothing that
// it passes on, so every field, digit and key order survives.
//
//   - Names: protocol versions and eras, methods, keys of _meta and log levels.
//     Error codes are the go-sdk's, and an error is a [jsonrpc.Error].
//   - Framing: [ReadLines], [Events] and [ReadBody] cut a stream into frames. Each has
//     a size limit, and the first two go on after a frame that exceeds it. Each
//     can count its memory in a [Room].
//   - Reading: [ParseStrict] reads a client's message and refuses a doubtful one.
//     [Frame.Messages] reads a server's, and makes the most of a flawed one.
//   - Writing: [Request], [Notification], [Result] and [Failure] make an [Outgoing],
//     which writes itself as a body, a line or an event.
//   - Headers: their names, and the setting and checking of those in which a modern
//     request repeats its body ([CheckHeaders], [ParamHeader]).
//
// To change the members of raw JSON, see [rawjson.With].
package mcpwire
