package events_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// withTool returns a catalog of one tool with these members besides its name.
func withTool(members string) *events.Catalog {
	return &events.Catalog{Tools: []events.Definition{{Name: "t", JSON: events.Raw(`{"name":"t",` + members + `}`)}}}
}

func TestCompareListsEveryKindInOrder(t *testing.T) {
	before := catalog(t, `{"tools":[{"name":"z"},{"name":"same","a":1,"b":2},{"name":"m","description":"old"}],"instructions":"one",
		"prompts":[{"name":"p","arguments":[{"name":"gone"},{"name":"x","description":"a"}]}],
		"resources":[{"uri":"r"}],"resourceTemplates":[{"uriTemplate":"t"}]}`)
	after := catalog(t, `{"tools":[{"name":"m","description":"new"},{"b":2,"a":1,"name":"same"},{"name":"b"},{"name":"a"}],"instructions":"two",
		"prompts":[{"name":"p","arguments":[{"name":"x","description":"b","required":true}]}]}`)
	want := []events.Change{
		{Kind: events.Tool, Name: "a", Op: events.Added},
		{Kind: events.Tool, Name: "b", Op: events.Added},
		{Kind: events.Tool, Name: "m", Op: events.Changed, Details: []string{`description changed from "old" to "new"`}},
		{Kind: events.Tool, Name: "z", Op: events.Deleted, Breaking: true},
		{Kind: events.Prompt, Name: "p", Op: events.Changed, Breaking: true, Details: []string{
			`argument "gone" removed (breaking)`, `argument "x" is now required (breaking)`, `argument "x": description changed from "a" to "b"`,
		}},
		{Kind: events.Resource, Name: "r", Op: events.Deleted},
		{Kind: events.Template, Name: "t", Op: events.Deleted, Breaking: true},
		{Kind: events.Instructions, Op: events.Changed, Details: []string{`changed from "one" to "two"`}},
	}
	d := events.Compare(before, after)
	if diff := cmp.Diff(want, d.Changes); diff != "" {
		t.Error(diff)
	}
	if added := d.Names(events.Tool, events.Added); !cmp.Equal(added, []string{"a", "b"}) || !d.Breaking() {
		t.Errorf("added %v, breaking %v", added, d.Breaking())
	}
	if first := events.Compare(nil, after); len(first.Names(events.Tool, events.Added)) != 4 || len(first.Changes) != 6 || first.Breaking() {
		t.Errorf("from nothing: %+v", first)
	}
}

func TestCompareExplainsAParameterAndKnowsWhatBreaks(t *testing.T) {
	const optional = `{"anyOf":[%s,{"type":"null"}]}`
	for _, c := range []struct{ before, after, want string }{
		{`{"type":"string"}`, `{"type":"number"}`, `parameter "p": type changed from string to number (breaking)`},
		{`{"type":"number"}`, `{"type":"integer"}`, `parameter "p": type changed from number to integer (breaking)`},
		{`{"type":"integer"}`, `{"type":"number"}`, `parameter "p": type changed from integer to number`},
		{`{}`, `{"type":"string"}`, `parameter "p": type changed from any to string (breaking)`},
		{`true`, `false`, `parameter "p": type changed from any to none (breaking)`},
		{`{"type":"string"}`, fmt.Sprintf(optional, `{"type":"string"}`), `parameter "p": type changed from string to null or string`},
		{`{"enum":["a","b"]}`, `{"enum":["a"]}`, `parameter "p": no longer allows "b" (breaking)`},
		{`{"enum":["a"]}`, `{"enum":["b","a"]}`, `parameter "p": now also allows "b"`},
		{`{}`, `{"const":1}`, `parameter "p": now limited to 1 (breaking)`},
		{`{"enum":[1]}`, `{}`, `parameter "p": no longer limited to 1`},
		{`{"oneOf":[{"const":1},{"const":2}]}`, `{"enum":[1]}`, `parameter "p": no longer allows 2 (breaking)`},
		{fmt.Sprintf(optional, `{"enum":[1,2]}`), fmt.Sprintf(optional, `{"enum":[1]}`), `parameter "p": no longer allows 2 (breaking)`},
		{`{"description":"a"}`, `{"description":"b"}`, `parameter "p": description changed from "a" to "b"`},
		{`{"properties":{"q":{}}}`, `{}`, `parameter "p.q" removed (breaking)`},
		{`{}`, `{"properties":{"q":{}}}`, `optional parameter "p.q" added: {}`},
		{`{}`, `{"properties":{"q":{}},"required":["q"]}`, `required parameter "p.q" added: {} (breaking)`},
		{`{"required":["q"]}`, `{}`, `parameter "p.q" is now optional`},
		{`{"allOf":[{"required":["q"]}]}`, `{"allOf":[{"required":["q"]},{"required":["r"]}]}`, `parameter "p.r" is now required (breaking)`},
		{`{"items":{"properties":{"q":{}}}}`, `{"items":{}}`, `parameter "p[].q" removed (breaking)`},
		{`{"type":"array"}`, `{"type":"array","items":{"type":"string"}}`, `parameter "p[]": type changed from any to string (breaking)`},
		{`{"prefixItems":[{},{"const":1}]}`, `{"prefixItems":[{},{"enum":[]}]}`, `parameter "p[1]": no longer allows 1 (breaking)`},
		{`{"additionalProperties":{}}`, `{"additionalProperties":{"required":["q"]}}`, `parameter "p.*.q" is now required (breaking)`},
		{
			`{"oneOf":[{"properties":{"kind":{"const":"a"}}},{"properties":{"kind":{"const":"b"}}}]}`,
			`{"oneOf":[{"properties":{"kind":{"const":"a"}}}]}`, `parameter "p.kind": no longer allows "b" (breaking)`,
		},
		{`{"$ref":"https://a.example/"}`, `{"$ref":"#/nowhere"}`, `parameter "p": $ref changed from "https://a.example/" to "#/nowhere"`},
	} {
		const schema = `"inputSchema":{"properties":{"p":%s}}`
		expect(t, fmt.Sprintf(schema, c.before), fmt.Sprintf(schema, c.after), c.want)
	}
}

func expect(t *testing.T, before, after string, want ...string) {
	t.Helper()
	d := events.Compare(withTool(before), withTool(after))
	if len(d.Changes) != 1 || !cmp.Equal(d.Changes[0].Details, want) || d.Breaking() != strings.Contains(strings.Join(want, ""), "(breaking)") {
		t.Errorf("from %s\nto   %s\ngot  %+v\nwant %q", before, after, d.Changes, want)
	}
}

func TestCompareFollowsLocalReferencesThroughLoops(t *testing.T) {
	const tree = `"inputSchema":{"properties":{"root":{"$ref":"#/$defs/a~1node"},"self":{"$ref":"#"},"loop":{"$ref":"#/$defs/loop"}},
		"$defs":{"loop":{"$ref":"#/$defs/loop"},"unused":{"title":"%s"},
		"a/node":{"properties":{"children":{"items":{"$ref":"#/$defs/a~1node"}},"size":{"type":"%s"}}}}}`
	expect(t, fmt.Sprintf(tree, "a", "number"), fmt.Sprintf(tree, "b", "string"),
		`parameter "root.size": type changed from number to string (breaking)`,
		`input: $defs.unused changed from {"title":"a"} to {"title":"b"}`)

	inline := withTool(`"inputSchema":{"properties":{"p":{"type":"string"}}}`)
	moved := withTool(`"inputSchema":{"properties":{"p":{"$ref":"#/definitions/P"}},"definitions":{"P":{"type":"string"}}}`)
	if d := events.Compare(inline, moved); d.Breaking() || len(d.Changes) != 1 {
		t.Errorf("moving a schema behind a reference: %+v", d)
	}
}

func TestAnOutputBreaksByPromisingLess(t *testing.T) {
	const schema = `"outputSchema":{"properties":{"n":{"type":"%s"}},"required":[%s]}`
	strict, loose := fmt.Sprintf(schema, "integer", `"n"`), fmt.Sprintf(schema, "number", "")
	expect(t, strict, loose, `output field "n" is now optional (breaking)`, `output field "n": type changed from integer to number (breaking)`)
	expect(t, loose, strict, `output field "n" is now required`, `output field "n": type changed from number to integer`)
}

func TestDetailsShowWhatAServerMightHide(t *testing.T) {
	expect(t, `"description":"ok"`, `"description":"ok\n\u001b[2K\u200b\udb40\udc41"`,
		`description changed from "ok" to "ok\n\u001b[2K\u200b\U000e0041"`)
	expect(t, `"description":"\ud800\u0041"`, `"description":"\ud800\u0042"`, "description changed from \"\ufffdA\" to \"\ufffdB\"")
	expect(t, `"annotations":{"readOnlyHint":true}`, `"annotations":{"x\r":1}`, `annotations.readOnlyHint removed (was true)`, `annotations.x\r added: 1`)
}

func TestCompareEndsOnSchemasThatMultiply(t *testing.T) {
	for name, level := range map[string]string{
		"unions":     `"d%d":{"anyOf":[{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"},{"$ref":"#/$defs/d%[2]d"}]},`,
		"properties": `"d%d":{"properties":{"a":{"$ref":"#/$defs/d%[2]d"},"b":{"$ref":"#/$defs/d%[2]d"},"c":{"$ref":"#/$defs/d%[2]d"}}},`,
	} {
		var levels strings.Builder
		for i := range 30 {
			fmt.Fprintf(&levels, level, i, i+1)
		}
		ending := func(leaf string) *events.Catalog {
			return withTool(`"inputSchema":{"$ref":"#/$defs/d0","$defs":{` + levels.String() + `"d30":{"type":"` + leaf + `"}}}`)
		}
		if d := events.Compare(ending("string"), ending("number")); !d.Breaking() {
			t.Errorf("%s: %+v", name, d)
		}
	}
}

func TestDetailsAreBoundedAndALateBreakStillCounts(t *testing.T) {
	var added strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&added, `"p%d":{},`, i)
	}
	c := events.Compare(withTool(`"inputSchema":{"properties":{"a":{},"z":{}}}`), withTool(`"inputSchema":{"properties":{`+added.String()+`"a":{}}}`)).Changes[0]
	if len(c.Details) != 201 || c.Details[200] != "and 801 more differences" || !c.Breaking {
		t.Errorf("%d details, the last %q, breaking %v", len(c.Details), c.Details[len(c.Details)-1], c.Breaking)
	}
}

func FuzzCompareExplainsEveryChangeOnPrintableLines(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#"}},"required":["a"]}`, `{"anyOf":[{"items":[false]},{"$ref":"#/anyOf/0"}],"enum":[1]}`)
	f.Add(`{"allOf":[{"type":["a"]},{"properties":{"\n":1}}],"$defs":{"a":1}}`, `null`)
	f.Fuzz(func(t *testing.T, a, b string) {
		if rawjson.Check([]byte(a)) != nil || rawjson.Check([]byte(b)) != nil {
			return
		}
		d := events.Compare(withTool(`"inputSchema":`+a+`,"outputSchema":`+a), withTool(`"inputSchema":`+b+`,"outputSchema":`+b))
		if (len(d.Changes) == 0) != rawjson.Equal(a, b) {
			t.Fatalf("from %s to %s: %+v", a, b, d)
		}
		for _, c := range d.Changes {
			if text := strings.Join(c.Details, ""); text == "" || strings.ContainsFunc(text, func(c rune) bool { return c < ' ' }) {
				t.Fatalf("from %s to %s: %q", a, b, c.Details)
			}
		}
	})
}
