// Package endpoint reads how a server is reached, in the spelling of any client: its command
// or URL, its variables and headers, its login and its sandbox.
package endpoint

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// Read returns the command or the URL of an entry, with what goes with it, and the key of
// the command that prints its headers, if it has one.
func Read(r *field.Reader, keys *field.Keys, x *expand.Expander, file *layout.File, src layout.Entry) (ep events.Endpoint, helper field.Field) {
	keys.Lift("transport", "")
	keys.Lift("command", "path")
	typ := keys.Take("type", "transportType", "transport", "protocol")
	command, address := keys.Take("command", "cmd"), keys.Take("httpUrl", "url", "serverUrl", "uri")
	transport, known := dialect.Transport(r.Word(typ))
	whole := src.Whole()
	switch {
	case typ.Set() && !known:
		r.Fail(typ, "must be stdio, http or sse")
	case known && transport == events.Stdio && !command.Set():
		r.Fail(whole, `is of type stdio, and needs a "command"`)
	case known && transport != events.Stdio && !address.Set():
		r.Fail(whole, `is of a remote type, and needs a "url"`)
	case !known && command.Set() && address.Set():
		r.Fail(whole, `has both "command" and %q; remove one, or set "type"`, address.Path)
	case !command.Set() && !address.Set():
		r.Fail(whole, `has neither "command" nor "url"%s`, whyNoEndpoint(file.Dialect, src.Value))
	}
	if transport == events.Stdio || !known && !address.Set() {
		ep = readProcess(r, keys, x, command)
		r.Ignore("is for remote servers, and is ignored", address, keys.Take("headers"), keys.Take("headersHelper", "http_headers_helper"))
		return ep, helper
	}
	if transport == "" && address.Path == "httpUrl" {
		transport = events.HTTP
	}
	ep, helper = readRemote(r, keys, x, file, src.Name, address)
	ep.Transport = transport
	r.Ignore("is for stdio servers, and is ignored", command, keys.Take("args"), keys.Take("cwd"))
	return ep, helper
}

func whyNoEndpoint(d dialect.Dialect, written *tree.Node) string {
	if d.Name == dialect.Zed {
		return ": only Zed can start a server that comes from an extension"
	}
	for _, m := range written.Members {
		if near := tree.Nearest(m.Key, []string{"command", "url"}); near != "" {
			return `: did you mean "` + near + `" by ` + tree.QuoteKey(m.Key) + "?"
		}
	}
	return ""
}
