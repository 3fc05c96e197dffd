package rawjson

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/tidwall/gjson"
)

func TestWithChangesOnlyTheMembersItIsGiven(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		object string
		change Member
		want   string
	}{
		{" { \"a\" : 1 , \"b\":1.0 }\n", Set("a", "2"), `{ "a" : 2 , "b":1.0 }`},
		{`{"a":1, "b":1e400,"a":3}`, Remove("a"), `{"b":1e400}`},
		{`{"a":1,"\u0061":3}`, Set("a", "2"), `{"a":2}`},
		{`{"A":"}"}`, Set("a", "2"), `{"A":"}","a":2}`},
		{`{"A":1,"b":{}}`, Member{Key: "a", Value: "2", AnyCase: true}, `{"b":{},"a":2}`},
		{`{ }`, Set(`"`, "2"), `{ "\"":2}`},
		{`[1]`, Set("a", "2"), `{"a":2}`},
		{``, Remove("a"), `{}`},
	} {
		if got := With(gjson.Parse(c.object), c.change); got != c.want {
			t.Errorf("%s with %+v: got %s, want %s", c.object, c.change, got, c.want)
		}
	}
	if got := With(gjson.Get(`{"outer": {"a":1,"b":2}}`, "outer"), Remove("a")); got != `{"b":2}` {
		t.Errorf("an inner object became %s", got)
	}
}

func FuzzWith(f *testing.F) {
	f.Add(` { "a" :1 ,"b":[{"a":"}"}] , "a":null,"c":true } `, "a", "b")
	f.Fuzz(func(t *testing.T, object, set, removed string) {
		var want, got map[string]json.RawMessage
		if Check([]byte(object)) != nil || json.Unmarshal([]byte(object), &want) != nil || want == nil ||
			set == removed || Quote(set+removed) != `"`+set+removed+`"` || string([]rune(object)) != object {
			return
		}
		want[set] = json.RawMessage("7")
		delete(want, removed)
		spliced := With(gjson.Parse(object), Set(set, "7"), Remove(removed))
		if err := json.Unmarshal([]byte(spliced), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s became %s (%v)", object, spliced, err)
		}
	})
}
