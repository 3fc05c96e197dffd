package mcpwire

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// The protocol's HTTP headers, in net/http's spelling, so that they index an
// [http.Header].
const (
	HeaderVersion   = "Mcp-Protocol-Version"
	HeaderSession   = "Mcp-Session-Id"
	HeaderMethod    = "Mcp-Method"
	HeaderName      = "Mcp-Name"
	HeaderLastEvent = "Last-Event-Id"
)

const base64Prefix, base64Suffix = "=?base64?", "?="

// EncodeHeader wraps in Base64 a value that a header would not carry unchanged.
func EncodeHeader(value string) string {
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) || strings.TrimSpace(value) != value ||
		strings.HasPrefix(value, base64Prefix) && strings.HasSuffix(value, base64Suffix) {
		return base64Prefix + base64.StdEncoding.EncodeToString([]byte(value)) + base64Suffix
	}
	return value
}

// decodeHeader undoes [EncodeHeader]. The header must be there just once.
func decodeHeader(h http.Header, name string) (string, bool) {
	value, once := FirstHeader(h, name), len(h[name]) == 1
	if rest, ok := strings.CutPrefix(value, base64Prefix); ok {
		if encoded, ok := strings.CutSuffix(rest, base64Suffix); ok {
			text, err := base64.StdEncoding.Strict().DecodeString(encoded)
			return string(text), err == nil && once
		}
	}
	return value, once && !strings.ContainsFunc(value, func(r rune) bool { return r > '~' })
}

// CheckHeaders checks the headers in which a modern request repeats its method and
// the name in its params, for proxies to route by. They must agree with the body, or
// a proxy's rule could be passed by one and the call made by the other. Refusing
// params that have the name twice is left to the caller.
func CheckHeaders(h http.Header, method string, params gjson.Result) *jsonrpc.Error {
	if got := h[HeaderMethod]; len(got) != 1 || got[0] != method {
		return HeaderMismatch(HeaderMethod, strings.Join(got, ", "), method)
	}
	key := NameKey(method)
	if namesTask(method) {
		key = "taskId"
	}
	if key == "" {
		return nil
	}
	want := params.Get(key).Str
	if got, ok := decodeHeader(h, HeaderName); !ok || got != want {
		return HeaderMismatch(HeaderName, got, want)
	}
	return nil
}

// HeaderMismatch returns the error for a header that disagrees with the body.
func HeaderMismatch(name, got, want string) *jsonrpc.Error {
	return Errorf(mcp.CodeHeaderMismatch, "the %s header is %.200q, but the body has %.200q", name, got, want)
}
