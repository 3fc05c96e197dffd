package rawjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/rawjson"
)

var samples = []string{
	`null`, ` -0.10e+3 `, `18446744073709551615`, `""`, `[]`, `{}`, `[[],{},[1, 2]]`,
	`{"b":1,"a":{"d":[true],"c":"<é\u00e9\n>"}}`, `{"a":1,"a":2}`, `"\ud83d\ude00"`,
	`"\ud800\u0041"`, `{"\udc00\u0041":0}`, "\"\xff\"", `{"a":}`, `[1,]`, `"\x"`, `01`, `{} {}`, ``,
}

func decode(t *testing.T, data []byte) any {
	t.Helper()
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var v any
	if err := dec.Decode(&v); err != nil {
		t.Fatalf("decode %q: %v", data, err)
	}
	return v
}

func FuzzCheckAgreesWithEncodingJSON(f *testing.F) {
	for _, s := range samples {
		f.Add([]byte(s))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		err := rawjson.Check(data)
		if tooDeep := err != nil && strings.Contains(err.Error(), "nested"); !tooDeep && (err == nil) != json.Valid(data) {
			t.Errorf("Check(%q) = %v", data, err)
		}
	})
}

func FuzzTheCanonicalFormKeepsTheValueAndIsStable(f *testing.F) {
	for _, s := range samples {
		f.Add([]byte(s))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if rawjson.Check(data) != nil {
			return
		}
		canonical := rawjson.AppendCanonical(nil, string(data))
		if !reflect.DeepEqual(decode(t, data), decode(t, canonical)) {
			t.Errorf("%q became %q", data, canonical)
		}
		if again := rawjson.AppendCanonical(nil, string(canonical)); !bytes.Equal(again, canonical) {
			t.Errorf("%q became %q, and then %q", data, canonical, again)
		}
	})
}

func FuzzAStringIsWrittenTheSameAfterARoundTrip(f *testing.F) {
	for _, s := range []string{"", "plain", `"\`, "<\u2028\x00\x7f>", "日本", "\xff\xfe"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		written := rawjson.AppendString(nil, s)
		read, _ := decode(t, written).(string)
		if read != string([]rune(s)) || !bytes.Equal(rawjson.AppendString(nil, read), written) {
			t.Errorf("%q was written as %s and read as %q", s, written, read)
		}
	})
}

func TestCheckBoundsNestingButNotBrackets(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for text, ok := range map[string]bool{
		nested(rawjson.MaxDepth):                true,
		nested(rawjson.MaxDepth + 1):            false,
		strings.Repeat(`{"a":`, 1<<20):          false,
		`["\"` + nested(1000) + `"]`:            true,
		`["\\",` + nested(1000) + `]`:           false,
		"[" + strings.Repeat("[],", 999) + "0]": true,
	} {
		if err := rawjson.Check([]byte(text)); (err == nil) != ok {
			t.Errorf("Check(%.20s…, %d bytes) = %v", text, len(text), err)
		}
	}
}

func TestEqualIgnoresOnlyWhatHasNoMeaning(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{`{"a":1,"b":{"c":2,"d":3}}`, ` { "b": {"d":3, "c":2}, "a": 1 } `, true},
		{`{"é/":"😀"}`, `{"\u00e9\/":"\ud83d\ude00"}`, true},
		{`[1,2]`, `[2,1]`, false},
		{`[1,2]`, `[12]`, false},
		{`9007199254740992`, `9007199254740993`, false},
		{`1`, `"1"`, false},
		{`{"a":1,"a":2}`, `{"a":2,"a":1}`, false},
		{`"\ud800\u0041"`, `"\ud800\u0042"`, false},
	} {
		if got := rawjson.Equal(c.a, c.b); got != c.equal {
			t.Errorf("Equal(%s, %s) = %v", c.a, c.b, got)
		}
	}
}

func TestMarshalLeavesRawValuesAlone(t *testing.T) {
	const raw = `{"z":"<a&b>","a":12345678901234567890}`
	if got, err := rawjson.Marshal([]json.RawMessage{[]byte(raw)}); err != nil || string(got) != "["+raw+"]" {
		t.Errorf("Marshal = %s, %v", got, err)
	}
}

func TestOnlyRefusesAMemberThatParsersCouldReadTwoWays(t *testing.T) {
	const refused = "refused"
	for object, want := range map[string]string{
		`{"name":"a","inner":{"name":"b"}}`: `"a"`,
		`{"n\u0061me":null}`:                `null`,
		`{"other":1}`:                       ``,
		`{"name":"a","name":"b"}`:           refused,
		`{"name":null,"n\u0061me":"b"}`:     refused,
		`{"name":"a","NAME":"b"}`:           refused,
		`{"Name":"b"}`:                      refused,
	} {
		member, err := rawjson.Only(rawjson.View([]byte(object)), "name")
		got := member.Raw
		if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("Only(%s) = %s, want %s", object, got, want)
		}
	}
}
