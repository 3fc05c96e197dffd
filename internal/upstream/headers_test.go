package upstream

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestModernCallMirrorsItsNameAndArgumentsInHeaders(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernHTTP)
	r.SetTools(`{"name":"sql","inputSchema":{"type":"object","properties":{
		"a.b":{"type":"string","x-mcp-header":"Text"},"n":{"type":"integer","x-mcp-header":"N"},
		"in":{"properties":{"on":{"type":"boolean","x-mcp-header":"on"}}},"none":{"type":"string","x-mcp-header":"None"}}}}`,
		`{"name":"bad","inputSchema":{"type":"object","properties":{"n":{"type":"number","x-mcp-header":"N"}}}}`)
	r.Answer("tools/call", mcptest.Text("ok"))
	c := r.dial()
	catalog := mustList(t, c)
	equal(t, "tools", names(catalog.Tools), "sql")
	contains(t, catalog.Skipped[0].Reason, "x-mcp-header")

	for value, want := range map[string]string{
		"us west": "us west", "": "", " a": "=?base64?IGE=?=", "é": "=?base64?w6k=?=", "a\nb": "=?base64?YQpi?=", "=?base64??=": "=?base64?PT9iYXNlNjQ/Pz0=?=",
	} {
		text(t, c, tool("sql", `{"a.b":`+rawjson.Quote(value)+`,"n":42.0,"in":{"on":false},"none":null}`))
		h := r.Last("tools/call").Header
		equal(t, "headers", strings.Join([]string{h.Get("Mcp-Method"), h.Get("Mcp-Name"), h.Get("Mcp-Param-N"), h.Get("Mcp-Param-On")}, " "), "tools/call sql 42 false")
		equal(t, "text", h["Mcp-Param-Text"][0], want)
		equal(t, "headers for null", len(h["Mcp-Param-None"]), 0)
	}
	equal(t, "a header meant for net/http alone", len(r.Last("tools/list").Header["Idempotency-Key"]), 0)
}
