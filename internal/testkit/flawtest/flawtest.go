// Package flawtest makes flawed MCP definitions, for checking that clients accept the
// lists that have them.
package flawtest

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const common = `"title":"T","description":"D","_meta":{"k":1.0},"icons":[{"src":"https://example.com/i.png","mimeType":"image/png","sizes":["48x48"],"theme":"dark"}]`

const annotations = `"mimeType":"text/plain","annotations":{"audience":["user"],"priority":0.5,"lastModified":"2025-01-12T15:00:58Z"}`

// Healthy definitions, with every member that the protocol has. NAME stands for the name.
const (
	Tool = `{"name":"NAME",` + common + `,"execution":{"taskSupport":"forbidden"},` +
		`"annotations":{"title":"T","readOnlyHint":true,"destructiveHint":false,"idempotentHint":true,"openWorldHint":false},` +
		`"inputSchema":{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{"a":{"type":"integer","maximum":9007199254740993}},"required":["a"]},` +
		`"outputSchema":{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","required":["s"],"additionalProperties":false,"properties":{` +
		`"s":{"type":["string","null"],"pattern":"^\\p{L}+(?=x)","format":"date","minLength":1,"enum":["x"],"nullable":true},` +
		`"r":{"$ref":"#/$defs/node"},"l":{"items":{"anyOf":[{"$ref":"#n"},{"not":{"const":1}}]},"uniqueItems":true}},` +
		`"patternProperties":{"^x-":{}},"dependencies":{"r":["s"]},"$defs":{"node":{"$anchor":"n","properties":{"next":{"$ref":"#/$defs/node"}}}}}}`
	Prompt   = `{"name":"NAME",` + common + `,"arguments":[{"name":"a","title":"T","description":"D","required":true}]}`
	Resource = `{"uri":"file:///NAME","name":"n","size":3,` + common + `,` + annotations + `}`
	Template = `{"uriTemplate":"file:///NAME/{a}","name":"n",` + common + `,` + annotations + `}`
)

// values are put in each member's place. The empty one removes it.
var values = []string{
	``, `null`, `true`, `false`, `7`, `-1.5`, `1e999`, `""`, `"x"`, `"true"`, `"("`, `"#"`, `"2025-02-30T00:00:00Z"`,
	`[]`, `[null]`, `["x"]`, `[{}]`, `{}`, `{"constructor":1}`, `{"type":"str"}`, `{"$id":"same"}`, `{"$ref":"#/none"}`,
}

// Named returns a healthy definition under a name.
func Named(definition, name string) string { return strings.Replace(definition, "NAME", name, 1) }

// Mutants returns a definition with each of its members, at every depth, replaced by
// each of the values, and then some that have several flaws, chosen by the seed.
func Mutants(definition string, seed uint64) []string {
	var mutants []string
	for _, at := range members(gjson.Parse(definition), 0) {
		for _, value := range values {
			mutants = append(mutants, at.replace(definition, value))
		}
	}
	random := rand.New(rand.NewPCG(seed, 0))
	for range 100 {
		mutant := definition
		for range 3 {
			all := members(gjson.Parse(mutant), 0)
			mutant = all[random.IntN(len(all))].replace(mutant, values[random.IntN(len(values))])
		}
		mutants = append(mutants, mutant)
	}
	for i := range mutants {
		mutants[i] = Named(mutants[i], fmt.Sprint("m", i))
	}
	return mutants
}

// Servers starts a healthy server, which has one definition of each kind under the
// name "echo", and one that has their mutants and the extra tools.
func Servers(t mcptest.TB, seed uint64, extra ...string) (healthy, flawed *mcptest.Server) {
	healthy = mcptest.Start(t, mcptest.Options{Tools: []string{Named(Tool, "echo")}})
	healthy.SetPrompts(Named(Prompt, "echo"))
	healthy.SetResources(Named(Resource, "echo"))
	healthy.SetTemplates(Named(Template, "echo"))
	flawed = mcptest.Start(t, mcptest.Options{
		Tools: append(Mutants(Tool, seed), extra...), Capabilities: `{"tools":{"listChanged":"yes"},"prompts":{},"resources":{"subscribe":null},"logging":[]}`,
	})
	flawed.SetPrompts(Mutants(Prompt, seed)...)
	flawed.SetResources(Mutants(Resource, seed)...)
	flawed.SetTemplates(Mutants(Template, seed)...)
	flawed.SetInstructions("\x00\"\u2028\n")
	return healthy, flawed
}

// member is where a member or an element lies in a definition's text.
type member struct {
	parent   gjson.Result
	parentAt int
	key      string
	at, size int
}

func members(parent gjson.Result, parentAt int) (all []member) {
	if parent.Type != gjson.JSON {
		return nil
	}
	for key, value := range parent.ForEach {
		at := parentAt + value.Index
		all = append(all, member{parent, parentAt, key.Str, at, len(value.Raw)})
		all = append(all, members(gjson.Parse(value.Raw), at)...)
	}
	return all
}

func (m member) replace(text, value string) string {
	if value != "" {
		return text[:m.at] + value + text[m.at+m.size:]
	}
	without := "[]"
	if m.parent.IsObject() {
		without = rawjson.With(m.parent, rawjson.Remove(m.key))
	}
	return text[:m.parentAt] + without + text[m.parentAt+len(m.parent.Raw):]
}
