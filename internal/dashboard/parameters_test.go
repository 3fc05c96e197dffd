package dashboard

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"
)

func TestAFieldFollowsReferencesAndAlternatives(t *testing.T) {
	t.Parallel()
	const definitions = `"$defs":{"a/b.c":{"type":"string","enum":["low","high"]},"loop":{"anyOf":[{"$ref":"#/$defs/loop"},{"$ref":"#/$defs/loop"}]}}`
	for property, want := range map[string]string{
		`{"$ref":"#/$defs/a~1b.c"}`:                               `string ["low" "high"]`,
		`{"allOf":[{"$ref":"#/%24defs/a~1b.c"}]}`:                 `string ["low" "high"]`,
		`{"anyOf":[{"$ref":"#/$defs/a~1b.c"},{"type":"null"}]}`:   `string ["low" "high" null]`,
		`{"anyOf":[{"$ref":"#/$defs/a~1b.c"},{"type":"string"}]}`: `string []`,
		`{"type":"integer","oneOf":[{"const":1},{"const":2}]}`:    `integer [1 2]`,
		`{"enum":[1.10,"1",null,{ "a": [1] },"a\u200b"]}`:         `any [1.10 "1" null {"a":[1]} "a\u200b"]`,
		`{"type":["integer","string","null"]}`:                    `integer or string []`,
		`{"$ref":"#/$defs/loop"}`:                                 `any []`,
		`{"$ref":"other.json#/a"}`:                                `any []`,
	} {
		fields := parameters(gjson.Parse(`{"allOf":[{"properties":{"p":` + property + `}}],"required":["p"],` + definitions + `}`))
		if len(fields) != 1 || !fields[0].Required || fmt.Sprint(fields[0].Type, " ", fields[0].Choices) != want {
			t.Errorf("%s gives %+v, want %s", property, fields, want)
		}
	}
}
