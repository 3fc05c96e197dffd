package upstream

import (
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	progressToken = "progressToken"
	logLevelKey   = mcp.MetaKeyLogLevel //nolint:staticcheck // logging is deprecated, but servers use it
)

// ownKeys are the keys of _meta that describe one hop, and so are never passed on.
var ownKeys = []string{
	progressToken, mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientInfo, mcp.MetaKeyClientCapabilities, logLevelKey,
}

var noMeta gjson.Result

// encode makes x's body from a JSON object with no space around it, and its
// member _meta. Nothing outside that member changes.
func (c *Conn) encode(x *exchange, params string, meta gjson.Result) {
	var space [512]byte
	ours := c.appendMeta(space[:0], x, meta)

	// The spare room is for the envelope and for stdio's newline.
	b := make([]byte, 0, len(params)+len(ours)+len(x.method)+80)
	b = strconv.AppendInt(append(b, `{"jsonrpc":"2.0","id":`...), x.id, 10)
	b = append(rawjson.AppendString(append(b, `,"method":`...), x.method), `,"params":`...)
	switch {
	case meta.Exists():
		b = append(append(append(b, params[:meta.Index]...), ours...), params[meta.Index+len(meta.Raw):]...)
	case len(ours) > len("{}"):
		b = append(b, strings.TrimSpace(params[:len(params)-1])...)
		b = appendMember(b, "_meta", "")
		b = append(append(b, ours...), '}')
	default:
		b = append(b, params...)
	}
	b = append(b, '}')
	x.body = b
}

// appendMeta appends the _meta to send: the caller's, with our keys for theirs.
// Callers choose their progress tokens alone, so the request's ID stands in.
func (c *Conn) appendMeta(b []byte, x *exchange, meta gjson.Result) []byte {
	b = append(b, '{')
	if meta.IsObject() {
		meta.ForEach(func(key, value gjson.Result) bool {
			if key.Str == progressToken && (value.Type == gjson.String || value.Type == gjson.Number) {
				x.token = strings.Clone(value.Raw)
			}
			if !slices.ContainsFunc(ownKeys, func(own string) bool { return strings.EqualFold(own, key.Str) }) {
				b = append(append(append(separate(b), key.Raw...), ':'), value.Raw...)
			}
			return true
		})
	}
	var call Request
	if x.call != nil {
		call = *x.call
	}
	if x.token != "" || call.Progress {
		b = strconv.AppendInt(appendMember(b, progressToken, ""), x.id, 10)
	}
	if d := c.dialect.Load(); d.modern {
		b = append(separate(b), d.meta...)
		b = c.appendCapabilities(appendMember(b, mcp.MetaKeyClientCapabilities, ""), call.Capabilities)
		if call.LogLevel != "" {
			b = rawjson.AppendString(appendMember(b, logLevelKey, ""), call.LogLevel)
		}
	}
	return append(b, '}')
}

// separate prepares an object under construction for another member.
func separate(b []byte) []byte {
	if b[len(b)-1] == '{' {
		return b
	}
	return append(b, ',')
}

func appendMember(b []byte, key, value string) []byte {
	return append(append(rawjson.AppendString(separate(b), key), ':'), value...)
}

// member is a key with a raw JSON value.
type member struct{ key, value string }

// withMembers returns object with the given members last, in place of any that
// could be taken for them. A member with no value is only removed.
func withMembers(object gjson.Result, members ...member) string {
	b := []byte{'{'}
	if object.IsObject() {
		object.ForEach(func(key, value gjson.Result) bool {
			if !slices.ContainsFunc(members, func(m member) bool { return strings.EqualFold(m.key, key.Str) }) {
				b = append(append(append(separate(b), key.Raw...), ':'), value.Raw...)
			}
			return true
		})
	}
	for _, m := range members {
		if m.value != "" {
			b = appendMember(b, m.key, m.value)
		}
	}
	return string(append(b, '}'))
}

func quoted(s string) string { return string(rawjson.AppendString(nil, s)) }
