package mend

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/flawtest"
)

func one(kind events.Kind, json string) (Offer, []Note) {
	offers, notes := List(kind, []events.Definition{{Name: "n", JSON: events.Raw(json)}})
	return append(offers, Offer{})[0], notes
}

func TestHealthyDefinitionsKeepTheirBytesAndEveryChangeIsNoted(t *testing.T) {
	for kind, healthy := range map[events.Kind]string{
		events.Tool: flawtest.Tool, events.Prompt: flawtest.Prompt, events.Resource: flawtest.Resource, events.Template: flawtest.Template,
	} {
		spaced := strings.ReplaceAll(healthy, `":`, "\" :\n")
		if o, notes := one(kind, spaced); o.Modern != spaced || o.Legacy != spaced || notes != nil {
			t.Errorf("a healthy %s became %+v, with %v", kind, o, notes)
		}
		for _, mutant := range flawtest.Mutants(healthy, 1) {
			o, notes := one(kind, mutant)
			if changed := o.Modern != mutant || o.Legacy != mutant; changed != (notes != nil) {
				t.Fatalf("%s became %+v, with %v", mutant, o, notes)
			}
			if again, _ := one(kind, o.Legacy); o.Legacy != "" && (!gjson.Valid(o.Legacy) || again.Legacy != o.Legacy) {
				t.Fatalf("%s became %s, which is not sound", mutant, o.Legacy)
			}
		}
	}
}

func TestWhatIsOffered(t *testing.T) {
	const in, plain = `"inputSchema":{"type":"object"}`, `{"inputSchema":{"type":"object"}}`
	for _, c := range []struct {
		kind        events.Kind
		given, want string
	}{
		{events.Tool, `{}`, plain},
		{events.Tool, `{"inputSchema":{}}`, plain},
		{events.Tool, `{"inputSchema":[]}`, plain},
		{events.Tool, `{"inputSchema":{"type":["object","null"],"required":null}}`, plain},
		{events.Tool, `{"description":null,` + in + `,"outputSchema":null}`, plain},
		{events.Tool, `{"title":"a","title":7,` + in + `}`, plain},
		{events.Tool, `{"inputSchema":{"type":"object","properties":[]}}`, `{"inputSchema":{"type":"object","properties":{}}}`},
		{events.Tool, `{"inputSchema":{"properties":{"a":true},"required":"a"}}`, `{"inputSchema":{"properties":{"a":{}},"required":["a"],"type":"object"}}`},
		{events.Tool, `{"inputSchema":{"type":"object","minimum":-1e999}}`, `{"inputSchema":{"type":"object","minimum":-1.7976931348623157e+308}}`},
		{events.Tool, `{` + in + `,"annotations":{"readOnlyHint":"false","destructiveHint":"no"}}`, `{` + in + `,"annotations":{"readOnlyHint":false}}`},
		{events.Tool, `{` + in + `,"outputSchema":{"type":"object","properties":{"a":{"$ref":"#/$defs/gone"}}}}`, plain},
		{events.Tool, `{` + in + `,"outputSchema":{"type":"object","properties":{"a":{"pattern":"(?i)a"}}}}`, plain},
		{events.Tool, `{` + in + `,"outputSchema":{"type":"object","properties":{"a":{"type":"int"}}}}`, plain},
		{events.Tool, `{` + in + `,"outputSchema":{"type":"object","properties":{"$id":{"$id":"a"}}}}`, `{` + in + `,"outputSchema":{"type":"object","properties":{"$id":{}}}}`},
		{events.Tool, `{"inputSchema":{"type":"array"}}`, ""},
		{events.Tool, `{"inputSchema":{"type":"object","properties":["a"]}}`, ""},
		{events.Tool, `{"inputSchema":{"type":"object","properties":{"a":"string"}}}`, ""},
		{events.Prompt, `{"arguments":[{"name":"a","required":null},{},7]}`, `{"arguments":[{"name":"a"}]}`},
		{events.Resource, `{"size":1e3,"annotations":{"audience":"user","priority":2}}`, `{"size":1000,"annotations":{"audience":["user"]},"name":"n"}`},
		{events.Template, `{"name":null,"_meta":[]}`, `{"name":"n"}`},
	} {
		o, notes := one(c.kind, c.given)
		if o.Legacy != c.want || len(notes) == 0 || (notes[0].Action == Skipped) != (c.want == "") {
			t.Errorf("%s:\n got %s\nwant %s\nwith %v", c.given, o.Legacy, c.want, notes)
		}
	}
}

func TestModernClientsKeepWhatOnlyLegacyOnesRefuse(t *testing.T) {
	const tool = `{"inputSchema":{"type":"object","properties":{"a":true}},"outputSchema":{"type":"object","$defs":{"a":{"$id":"a"}},"not":{"$ref":"a"}}}`
	if o, _ := one(events.Tool, tool); o.Modern != tool || o.Legacy != `{"inputSchema":{"type":"object","properties":{"a":{}}}}` {
		t.Errorf("offered %+v", o)
	}
}

func TestPatternsAreJudgedAsJavaScriptDoes(t *testing.T) {
	for want, patterns := range map[bool]string{
		true:  `^(?!a)\d{2,3}?$ (?<n>a)\k<n>\1 [\w.\-+] [^] [a-] \p{Script=Greek}\p{Letter} [\uD83D\uDE00-\uD83D\uDE4F] \/ \0 a|`,
		false: `( a) [ a** a{2,1} a{ } ] \- \_ \Z (?i)a (?P<n>a) [\w-.] [b-a] \1 \k<n> (?=a)* \p{Greek} \01 \u12 \ (?<n>a)(?<n>b) [[:alpha:]]`,
	} {
		for p := range strings.FieldsSeq(patterns) {
			if isPattern(p) != want {
				t.Errorf("%s: got %v", p, !want)
			}
		}
	}
}
