package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
)

func agreesWithEncodingJSON(t *testing.T, data []byte) {
	t.Helper()
	if err := Check(data); !errors.Is(err, errDeep) && (err == nil) != json.Valid(data) {
		t.Fatalf("Check(%q) = %v, and encoding/json disagrees", data, err)
	}
}

const everyToken = ` {"a":[0,-1.5e+10,2E3,true,false,null,{},[]],"long enough for words":"x\"\\\/\b\f\n\r\t\u00e9 é and plain text"} `

func TestCheckAgreesWithEncodingJSONOnEveryChangeOfOneByte(t *testing.T) {
	t.Parallel()
	for i := range len(everyToken) {
		agreesWithEncodingJSON(t, []byte(everyToken[:i]))
		agreesWithEncodingJSON(t, []byte(everyToken[:i]+everyToken[i+1:]))
		for c := range 256 {
			data := []byte(everyToken)
			data[i] = byte(c)
			agreesWithEncodingJSON(t, data)
		}
	}
}

func TestCheckMembersGivesOnlyTheOutermost(t *testing.T) {
	t.Parallel()
	for text, want := range map[string][]string{
		`{ "a" : {"b":1} , "\u0063":[{"d":2}]}`: {`"a"`, `{"b":1}`, `"\u0063"`, `[{"d":2}]`},
		`[{"a":1}]`:                             nil,
	} {
		var got []string
		err := CheckMembers([]byte(text), func(key, value, _ []byte) { got = append(got, string(key), string(value)) })
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s has the members %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestOutlineEmptiesOnlyLongStrings(t *testing.T) {
	t.Parallel()
	for _, piece := range []string{`x`, `\"`, `\\`, `\\\"`, `\",\"isError\":true`} {
		const form = `{"a":"LONG","b\\":["\"","","LONG"],"isError":false}`
		data := []byte(strings.ReplaceAll(form, "LONG", strings.Repeat(piece, 5000)))
		before := bytes.Clone(data)
		if got, want := string(Outline(data)), strings.ReplaceAll(form, "LONG", ""); got != want || !bytes.Equal(data, before) {
			t.Errorf("with %s, the outline is %.200s, want %s and the original unchanged", piece, got, want)
		}
		var checked []byte
		err := CheckMembers(slices.Concat([]byte(`{"before":`), data, []byte(`,"last":`), data, []byte("}")), func(_, _, outline []byte) { checked = outline })
		if err != nil || !bytes.Equal(checked, Outline(data)) {
			t.Errorf("with %s, checking gives the outline %.200s (%v)", piece, checked, err)
		}
	}
}
