//go:build interop

package interop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/flawtest"
)

// oddOutputs returns tools whose output schemas try Ajv: its table of ids, its stack,
// and its regular expressions.
func oddOutputs(seed uint64) (tools []string) {
	add := func(members string) {
		tools = append(tools, fmt.Sprintf(`{"name":"odd%04d","inputSchema":{},"outputSchema":{"type":"object",%s}}`, len(tools), members))
	}
	for _, id := range []string{`"same"`, `"https://example.com/a"`, `"a/b"`, `"../a"`, `"urn:a:b"`, `"urn:ex:b"`, `"urn:uuid:1"`, `"#a"`, `""`, `"//"`, `"%"`, `7`, `"same#/const"`} {
		add(`"properties":{"a":{"$id":` + id + `}}`)
		add(`"$id":` + id + `,"const":{"type":"x"},"properties":{"a":{"$ref":` + id + `}}`)
		add(`"$id":` + id + `,"x-vendor":{"$id":` + id + `}`)
	}
	for _, members := range []string{
		`"id":"a"`, `"$async":true`, `"not":{"nullable":true}`, `"not":{"type":"string","formatMaximum":"a","format":"email"}`, `"type":"string"`,
		`"not":{"$ref":"#/$defs/a"},"$defs":{"a":{"$ref":"#/$defs/b"},"b":{"$ref":"#/$defs/a"}}`, `"not":{"$ref":"https://example.com/none"}`,
		`"not":{"$ref":"#/$defs/a b[é]~1"},"$defs":{"a b[é]/":{}}`, `"$anchor":"a","not":{"$ref":"#a"}`, `"not":{"$anchor":"a"},"if":{"$anchor":"a"}`,
	} {
		add(members)
	}
	for _, n := range []int{90, 950, 3000} {
		var chain strings.Builder
		for i := range n {
			fmt.Fprintf(&chain, `"d%d":{"items":{"$ref":"#/$defs/d%d"}},`, i, i+1)
		}
		add(fmt.Sprintf(`"not":{"$ref":"#/$defs/d%d"},"$defs":{%s"d%d":{}}`, n/2, &chain, n))
		add(`"oneOf":[` + strings.Repeat(`{"type":"object"},`, n) + `{}]`)
	}
	pieces := strings.Fields(`a z - ^ $ . | * + ? { } {2} {3,1} ( ) (a) (?: (?= (?<! (?<n> (?i) [ ] [a- -z] \ \d \b \- \1 \0 \k<n> \c \x4 \u{41} \p{L} \p{x} \uD83D 😀`)
	random := rand.New(rand.NewPCG(seed, 0))
	for range 1000 {
		pattern := ""
		for range 1 + random.IntN(4) {
			pattern += pieces[random.IntN(len(pieces))]
		}
		add(`"properties":{"a":{"type":"string","pattern":` + rawjson.Quote(pattern) + `}}`)
	}
	return tools
}

func TestTheTypeScriptSDKAcceptsListsWhateverOneServerDefines(t *testing.T) {
	const seed = 1
	modules(t)
	box := harness.New(t)
	healthy, flawed := flawtest.Servers(t, seed, oddOutputs(seed)...)
	serve := box.Serve("--no-auth", "--config", box.Config("mcp.json", harness.Servers{"flawed": harness.HTTP(flawed), "healthy": harness.HTTP(healthy)}))
	box.AwaitReady("flawed", "healthy")

	for _, door := range []gatewayDoor{{URL: "/mcp"}, {URL: "/mcp", Modern: true}, {URL: "/mcp/flawed", Modern: true}} {
		t.Run(fmt.Sprintf("%s, modern=%v", door.URL, door.Modern), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
			defer cancel()
			argument, _ := json.Marshal(gatewayDoor{URL: serve.URL + door.URL, Modern: door.Modern})
			cmd := exec.CommandContext(ctx, "node", "flaws_client.mjs", string(argument))
			var stderr strings.Builder
			cmd.Env, cmd.Stderr = box.Command().Env, &stderr
			var seen struct {
				Lengths []int
				Healthy map[string]any
			}
			out, err := cmd.Output()
			if err == nil {
				err = json.Unmarshal(out, &seen)
			}
			if err != nil {
				t.Fatalf("%v\n%.3000s", err, &stderr)
			}
			if slices.Min(seen.Lengths) < 300 {
				t.Errorf("listed only %v", seen.Lengths)
			}
			want := gjson.Parse(flawtest.Named(flawtest.Tool, "healthy__echo")).Value().(map[string]any)
			if door.Modern {
				delete(want, "execution") // that era's client drops it
			}
			if diff := cmp.Diff(want, seen.Healthy); door.URL == "/mcp" && diff != "" {
				t.Errorf("the healthy tool is not whole:\n%s", diff)
			}
		})
	}
}
