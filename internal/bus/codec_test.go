package bus

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func FuzzAHeadIsReadAsEncodingJSONReadsIt(f *testing.F) {
	for _, line := range []string{
		`{"v":1,"op":"call","key":"a.b","method":"tools/call","token":"t","session":"s","listens":true}`,
		`{"v":1,"kind":"result","child":"c"}`, `{"v":12,"moved":true}`, `{"key":"a","KEY":"b"}`, `{"key":"a","key":"b"}`,
		`{"token":"\u0041"}`, "{\"token\":\"\xff\"}", `{"token":null,"listens":false}`, `{"token":1}`, `{"v":"1"}`, `{"v":1`, `[]`, `null`, ``,
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		line, _, _ = strings.Cut(line, "\n")
		for _, pair := range [][2]head{{new(Request), new(Request)}, {new(Reply), new(Reply)}} {
			body, err := decodeFrame([]byte(line+"\nbody"), pair[0])
			want := json.Unmarshal([]byte(line), pair[1])
			if (err == nil) != (want == nil) || err == nil && (string(body) != "body" || !reflect.DeepEqual(pair[0], pair[1])) {
				t.Errorf("%q is read as %+v (%v), want %+v (%v)", line, pair[0], err, pair[1], want)
			}
		}
	})
}
