package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

func decode(t *testing.T, text string) (value any) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&value); err != nil || !json.Valid([]byte(text)) {
		t.Fatalf("%q is not JSON: %v", text, err)
	}
	return value
}

// line returns a message as it is written on stdio, without the line's end.
func line(m mcpwire.Outgoing) string {
	var b strings.Builder
	_ = m.WriteLine(&b)
	return strings.TrimSuffix(b.String(), "\n")
}

var prefixedTarget = catalog.Target{Server: "s", URIPrefix: "toolberth://s/"}

// FuzzMessage checks that a message is read as encoding/json reads it, or is
// refused in valid JSON.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","_meta":{"`+mcpwire.MetaVersion+`":"2026-07-28","`+mcpwire.MetaCapabilities+`":{}}}}`), "=?base64?YQ==?=")
	f.Add([]byte(` {"jsonrpc":"2.0","\u0069d":"\n","result":{}}`), "")
	f.Add([]byte(`{"id":"cut`), "")
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		decode(t, line(tooLarge(1).to(mcpwire.Frame{Data: data}.ID())))
		m, invalid := mcpwire.ParseStrict(data)
		if invalid == nil {
			var members map[string]json.RawMessage
			var method string
			if err := json.Unmarshal(data, &members); err != nil {
				t.Fatalf("accepted, but %v", err)
			}
			_ = json.Unmarshal(members["method"], &method)
			params := cmp.Or(string(m.Params), "null") == cmp.Or(string(members["params"]), "null")
			if method != m.Method && !strings.ContainsRune(method, '\ufffd') || m.ID != nil && string(m.ID) != string(members["id"]) || !params {
				t.Fatalf("read as %+v", m)
			}
		}
		r := &request{header: http.Header{mcpwire.HeaderVersion: {mcpwire.FirstModern}, mcpwire.HeaderMethod: {m.Method}, mcpwire.HeaderName: {name}}}
		if _, refusal := r.read(data); refusal != nil {
			decode(t, line(refusal.to(r.id)))
		}
	})
}

// FuzzResult checks that whatever a server answers reaches a client as one line of JSON.
func FuzzResult(f *testing.F) {
	f.Add(`{"content":[{"type":"resource_link","uri":"a:b"},{"type":"resource","resource":{"uri":1}},3],"structuredContent":1,"resultType":"complete"}`, uint8(0))
	f.Add("{\n}", uint8(0xff))
	f.Add(`{"contents":[{"uri":"a"}],"messages":[{"content":{"type":"resource"}}],"_meta":2}`, uint8(5))
	f.Fuzz(func(t *testing.T, body string, flags uint8) {
		if rawjson.Check([]byte(body)) != nil {
			return
		}
		methods := [...]string{mcpwire.MethodCallTool, mcpwire.MethodReadResource, mcpwire.MethodGetPrompt, mcpwire.MethodComplete}
		r := &request{scope: scope{view: catalog.View{Caller: access.Bus("")}}, method: methods[flags&3], modern: flags&4 != 0}
		got := line(replyWith(r, prefixedTarget, newServerResult(client.Result{JSON: []byte(body), StateLost: flags&8 != 0}), nil).to("1"))
		reply := decode(t, got).(map[string]any)
		if result, ok := reply["result"].(map[string]any); strings.ContainsAny(got, "\r\n") || ok == (reply["error"] != nil) {
			t.Fatalf("got %q", got)
		} else if _, typed := result["resultType"]; ok && r.modern && !typed {
			t.Fatalf("no result type in %s", got)
		}
	})
}

func TestALongStringChangesNothingElseInAResult(t *testing.T) {
	t.Parallel()
	const body = `{"content":[{"type":"text","text":"TEXT"},{"type":"resource_link","uri":"a:b"}],"structuredContent":"TEXT","resultType":"complete"}`
	long := strings.Repeat(`\"resultType\":\"input_required\"\\`, 1000)
	for _, modern := range []bool{false, true} {
		r := &request{method: mcpwire.MethodCallTool, modern: modern}
		reply := func(body string) string {
			return line(replyWith(r, prefixedTarget, newServerResult(client.Result{JSON: []byte(body)}), nil).to("1"))
		}
		if got := strings.ReplaceAll(reply(strings.ReplaceAll(body, "TEXT", long)), long, "TEXT"); got != reply(body) {
			t.Errorf("got %.300s, want %s", got, reply(body))
		}
	}
}
