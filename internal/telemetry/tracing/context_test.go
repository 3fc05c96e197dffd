package tracing

import "testing"

func TestIntoChangesOnlyTheTraceContext(t *testing.T) {
	const meta = `"_meta":{"traceparent":"p"}`
	for params, want := range map[string]string{
		"{ }":                           "{ " + meta + "}",
		" {\"a\" : 1.0 }\n":             `{"a" : 1.0 ,` + meta + "}",
		`{"a":{"_meta":1}}`:             `{"a":{"_meta":1},` + meta + "}",
		` {"_meta":null, "a":"\u00e9"}`: "{" + meta + `, "a":"\u00e9"}`,
		`{"_meta":{"tracestate":"old","n":1e400,"traceparent":"old"} ,"a":1}`: `{"_meta":{"n":1e400,"traceparent":"p"} ,"a":1}`,
		`{"_meta":7}`:             `{"_meta":7}`,
		`{"_meta":{},"_META":{}}`: `{"_meta":{},"_META":{}}`,
	} {
		if got := string(Context{Parent: "p"}.Into([]byte(params))); got != want {
			t.Errorf("%s became %s, want %s", params, got, want)
		}
	}
}

func TestWithNoSpanNothingIsAllocated(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { From(t.Context()) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
