package gateway

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// A modern request over HTTP repeats parts of its body in headers, for proxies to
// route by. They must agree, or a proxy's rule could be passed by one and the
// call made by the other. The names are in net/http's spelling.
const (
	headerVersion = "Mcp-Protocol-Version"
	headerSession = "Mcp-Session-Id"
	headerMethod  = "Mcp-Method"
	headerName    = "Mcp-Name"
)

func first(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func headerMismatch(name, got, want string) *reply {
	return new(rpcError(mcp.CodeHeaderMismatch, "the %s header is %.200q, but the body has %.200q", name, got, want).as(http.StatusBadRequest))
}

// decoded returns the text that a header stands for. It must be there just once.
func decoded(h http.Header, name string) (string, bool) {
	value := first(h, name)
	if rest, ok := strings.CutPrefix(value, "=?base64?"); ok {
		if encoded, ok := strings.CutSuffix(rest, "?="); ok {
			text, err := base64.StdEncoding.Strict().DecodeString(encoded)
			return string(text), err == nil && len(h[name]) == 1
		}
	}
	return value, len(h[name]) == 1 && !strings.ContainsFunc(value, func(r rune) bool { return r > '~' })
}

func (r *request) checkHeaders() *reply {
	if r.header == nil {
		return nil
	}
	if got := r.header[headerMethod]; len(got) != 1 || got[0] != r.method {
		return headerMismatch(headerMethod, strings.Join(got, ", "), r.method)
	}
	key := "name"
	switch r.method {
	case methodRead:
		key = "uri"
	case methodCall, methodPrompt:
	default:
		return nil
	}
	want := r.params.Get(key).Str // a second of that key is refused when it is routed
	if got, ok := decoded(r.header, headerName); !ok || got != want {
		return headerMismatch(headerName, got, want)
	}
	return nil
}

// paramHeader is an argument that a tool wants repeated in a header.
type paramHeader struct {
	name string
	path []string
}

func paramHeaders(tool string) (found []paramHeader) {
	const annotation = "x-mcp-header"
	if !strings.Contains(tool, annotation) {
		return nil
	}
	var walk func(schema gjson.Result, path []string)
	walk = func(schema gjson.Result, path []string) {
		schema.Get("properties").ForEach(func(key, property gjson.Result) bool {
			here := append(slices.Clone(path), key.Str)
			if name := property.Get(annotation).Str; name != "" {
				found = append(found, paramHeader{http.CanonicalHeaderKey("Mcp-Param-" + name), here})
			}
			walk(property, here)
			return true
		})
	}
	walk(gjson.Get(tool, "inputSchema"), []string{"arguments"})
	return found
}

func (r *request) checkParamHeaders(headers []paramHeader) *reply {
	if r.header == nil || !r.modern {
		return nil
	}
	for _, h := range headers {
		value := r.params
		for _, key := range h.path {
			var err error
			if value, err = rawjson.Only(value, key); err != nil {
				return new(rpcError(mcp.CodeHeaderMismatch, "checking the %s header: %v", h.name, err).as(http.StatusBadRequest))
			}
		}
		got, ok := decoded(r.header, h.name)
		switch value.Type {
		case gjson.Null, gjson.JSON:
			ok = r.header[h.name] == nil
		case gjson.Number:
			n, err := strconv.ParseFloat(got, 64)
			ok = ok && err == nil && n == value.Num
		default:
			ok = ok && got == value.String()
		}
		if !ok {
			return headerMismatch(h.name, got, value.String())
		}
	}
	return nil
}
