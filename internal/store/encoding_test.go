package store

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

func FuzzARecordIsReadAsEncodingJSONReadsIt(f *testing.F) {
	for _, members := range []string{
		`"state":"ready","since":"2026-01-02T03:04:05.000000006Z","revision":18446744073709551615,"spec":"AAEC","connectionWait":"2s"`,
		`"catalog":{"digest":"d","tools":2,"body":{"key":"k","chunks":1}},"held":{"":{"tools":1}},"callers":{"é":"\ud83d\ude00"}`,
		`"events":[{"seq":1,"added":["a\"b","\u0000"],"body":{"size":3}}],"retry":{"attempt":2,"nextTry":"2026-01-02T03:04:05Z"}`,
		`"refresh":{"asked":2,"error":{"code":"busy","message":"m","retryAfter":"1s"}},"later":{"unknown":[1,2.5,null]},"catalog":null`,
	} {
		f.Add(members)
	}
	f.Fuzz(func(t *testing.T, members string) {
		// Records are only ever written by encoding/json, so it makes the value.
		var written, want events.Record
		if json.Unmarshal([]byte("{"+members+"}"), &written) != nil {
			t.Skip()
		}
		written.Tenant, written.Name, written.UID, written.Private = "a", "b", "u", nil
		value, err := json.Marshal(written)
		if err != nil || json.Unmarshal(value, &want) != nil {
			t.Skip()
		}
		got, err := DecodeRecord("a.b", value)
		text := string(value)
		clear(value) // the record must not share it
		if err != nil || !reflect.DeepEqual(got, &want) {
			t.Errorf("%s is read as %+v (%v), want %+v", text, got, err, want)
		}
	})
}

func FuzzACatalogIsWrittenAsEncodingJSONWritesIt(f *testing.F) {
	for _, tool := range []string{`{"name":"a"}`, "{ \"a b\" :\n[1.0, \"\\\\\", \" \\\" <\u2028\"]\t}", `{"name":`, `1,2`} {
		f.Add(tool, ` say "x" \`)
	}
	f.Fuzz(func(t *testing.T, tool, instructions string) {
		list := []events.Definition{{JSON: events.Raw(tool)}, {JSON: `{ }`}}
		c := &events.Catalog{Tools: list, Prompts: list[1:], Instructions: instructions}
		got, err := encodeCatalog(c)
		want, wantErr := rawjson.Marshal(c)
		if tool != "" && ((err == nil) != (wantErr == nil) || string(got) != string(want)) {
			t.Errorf("got %s (%v), want %s (%v)", got, err, want, wantErr)
		}
	})
}

func TestARecordOfEndlessNestingIsMalformed(t *testing.T) {
	for _, depth := range []int{usualRecordBytes - 10, 32 << 20} {
		if _, err := DecodeRecord("a.b", []byte(`{"x":`+strings.Repeat("[", depth))); !errors.Is(err, ErrMalformed) {
			t.Errorf("at depth %d: %v", depth, err)
		}
	}
}
