package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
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

func line(f frame) string {
	var b strings.Builder
	_ = f.writeLine(&b, "", "")
	return b.String()
}

// FuzzMessage checks that a message is read as encoding/json reads it, or is
// refused in valid JSON.
func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","_meta":{"`+metaVersion+`":"2026-07-28","`+metaCapabilities+`":{}}}}`), "=?base64?YQ==?=")
	f.Add([]byte(` {"jsonrpc":"2.0","\u0069d":"\n","result":{}}`), "")
	f.Add([]byte(`{"id":"cut`), "")
	f.Fuzz(func(t *testing.T, data []byte, name string) {
		decode(t, line(tooLarge(1).to(leadingID(data))))
		m, refusal := parseMessage(data)
		if refusal == nil {
			var members map[string]json.RawMessage
			var method string
			if err := json.Unmarshal(data, &members); err != nil {
				t.Fatalf("accepted, but %v", err)
			}
			_ = json.Unmarshal(members["method"], &method)
			if method != m.method && !strings.ContainsRune(method, '\ufffd') || m.id != "" && m.id != string(members["id"]) || m.params.Raw != string(members["params"]) {
				t.Fatalf("read as %+v", m)
			}
			r := &request{message: m, header: http.Header{headerVersion: {modernVersion}, headerMethod: {m.method}, headerName: {name}}}
			refusal = r.classify()
		}
		if refusal != nil {
			decode(t, line(refusal.to(m.id)))
		}
	})
}

// FuzzWith checks an edit against the same edit of the decoded object.
func FuzzWith(f *testing.F) {
	f.Add(`{"a":1, "n\u0061me" : [2],"name":3}`, "name", true)
	f.Add(` { } `, `"`, false)
	f.Fuzz(func(t *testing.T, text, key string, remove bool) {
		if rawjson.Check([]byte(text)) != nil {
			return
		}
		want, ok := decode(t, text).(map[string]any)
		if encoded, _ := json.Marshal([]any{key, want}); !ok || bytes.Contains(encoded, []byte("\ufffd")) || bytes.Contains(encoded, []byte(`\ufffd`)) {
			return // decoders differ on what is not Unicode
		}
		change := member{key, "true"}
		if want[key] = true; remove {
			change.value = ""
			delete(want, key)
		}
		if got := with(gjson.Parse(text), change); !reflect.DeepEqual(decode(t, got), any(want)) {
			t.Fatalf("got %s", got)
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
		methods := [...]string{methodCall, methodRead, methodPrompt, methodComplete}
		r := &request{message: message{method: methods[flags&3]}, modern: flags&4 != 0}
		to := target{entry: &entry{offer: &offer{server: "s"}, record: &events.Record{}}, prefix: uriPrefix("s")}
		got := line(r.outcome(to, client.Result{JSON: []byte(body), StateLost: flags&8 != 0}, nil).to("1"))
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
		r := &request{message: message{method: methodCall}, modern: modern}
		to := target{entry: &entry{offer: &offer{server: "s"}, record: &events.Record{}}, prefix: uriPrefix("s")}
		reply := func(body string) string { return line(r.outcome(to, client.Result{JSON: []byte(body)}, nil).to("1")) }
		if got := strings.ReplaceAll(reply(strings.ReplaceAll(body, "TEXT", long)), long, "TEXT"); got != reply(body) {
			t.Errorf("got %.300s, want %s", got, reply(body))
		}
	}
}

// FuzzCursorAndURI checks that names of any bytes survive a cursor and a URI.
func FuzzCursorAndURI(f *testing.F) {
	f.Add("a \"b\"/\n", "file:///x y\\\xff")
	f.Fuzz(func(t *testing.T, server, own string) {
		splitURI(own)
		lists := []*list{newList(server, []item{{own: own, json: "1"}, {own: own + "x", json: "2"}})}
		view{}.page(prompts, lists, own, 1)
		if events.CheckName(server) != nil {
			return
		}
		if s, o, ok := splitURI(uriPrefix(server) + own); !ok || s != server || o != own {
			t.Fatalf("the URI splits into %q and %q", s, o)
		}
		_, cursor, _ := view{}.page(prompts, lists, "", 1)
		if page, next, ok := (view{}).page(prompts, lists, cursor, 1); !ok || page != "2" || next != "" {
			t.Fatalf("the second page is %q, %q, %v", page, next, ok)
		}
	})
}

// FuzzLines checks that input is cut at each line break and nowhere else.
func FuzzLines(f *testing.F) {
	f.Add("a\n\nlonger than that\r\nb", uint8(4))
	f.Fuzz(func(t *testing.T, in string, limit uint8) {
		want := strings.SplitAfter(in, "\n")
		lines := make(chan input, len(want))
		readLines(context.Background(), strings.NewReader(in), int(limit), lines)
		for _, text := range want {
			if l := <-lines; l.tooLong != (len(strings.TrimSuffix(text, "\n")) > int(limit)) || !l.tooLong && string(l.data) != text {
				t.Fatalf("%q was read as %+v", text, l)
			}
		}
	})
}
