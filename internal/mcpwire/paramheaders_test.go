package mcpwire

import (
	"net/http"
	"testing"

	"github.com/tidwall/gjson"
)

func TestHeaderAnnotationRules(t *testing.T) {
	t.Parallel()
	const on = `{"type":"string","x-mcp-header":"A"}`
	for properties, valid := range map[string]bool{
		`{"p":` + on + `}`: true,
		`{"p":{"type":["string","null"],"x-mcp-header":"A"}}`:       true,
		`{"x-mcp-header":{"default":{"x-mcp-header":1}}}`:           true,
		`{"p":` + on + `,"q":{"type":"string","x-mcp-header":"a"}}`: false,
		`{"p":{"type":"string","x-mcp-header":""}}`:                 false,
		`{"p":{"type":"string","x-mcp-header":"a b"}}`:              false,
		`{"p":{"type":"string","x-mcp-header":7}}`:                  false,
		`{"p":{"type":"object","x-mcp-header":"A"}}`:                false,
		`{"p":{"x-mcp-header":"A"}}`:                                false,
		`{"p":{"items":` + on + `}}`:                                false,
		`{"p":{"anyOf":[{"properties":{"q":` + on + `}}]}}`:         false,
	} {
		_, err := ParamHeaders(gjson.Parse(`{"type":"object","properties":` + properties + `}`))
		if (err == nil) != valid {
			t.Errorf("%s: got the error %v", properties, err)
		}
	}
}

func TestAHeaderThatWasSetPassesOnlyWithTheSameArgument(t *testing.T) {
	t.Parallel()
	headers, err := ParamHeaders(gjson.Parse(`{"properties":{"a.b":{"type":"string","x-mcp-header":"A"}}}`))
	if err != nil || len(headers) != 1 {
		t.Fatalf("got %v and the error %v", headers, err)
	}
	params := func(value string) gjson.Result { return gjson.Parse(`{"arguments":{"a.b":` + value + `}}`) }
	values := []string{`"x"`, `" é\n"`, `"=?base64?eA==?="`, "42.0", "1.5", "true", "null"}
	for _, set := range values {
		h := http.Header{}
		headers[0].Set(h, params(set))
		for _, sent := range values {
			if refusal := headers[0].Check(h, params(sent)); (refusal == nil) != (sent == set) {
				t.Errorf("set for %s and sent with %s: %v", set, sent, refusal)
			}
		}
	}
}
