package gateway

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/toolset"
)

func TestCostIsWhatAClientIsOffered(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{}).spilling(Options{})
	a := withApp(t, "a", mcptest.Legacy, "poll")
	a.SetInstructions("Be brief.")
	f.add("a", a, func(s *events.Spec) { s.View.Describe = map[string]string{"show": "Shows it, café."} })
	f.add("b", f.serving(mcptest.Modern, "get", "rm", "hidden"), func(s *events.Spec) { s.View.Exclude = []string{"hidden"} })
	offered := func(name string, limits access.Token) Size {
		limits.Caller = "c"
		_, token := f.token(limits)
		p := f.connect(mcptest.Modern, "/mcp", bearing(token))
		size := Size{Name: name, InstructionBytes: len(p.greeting.Get("instructions").Str)}
		for _, tool := range p.result(mcpwire.MethodListTools, "{}").Get("tools").Array() {
			size.Tools, size.Bytes = size.Tools+1, size.Bytes+len(tool.Raw)
		}
		size.EstimatedTokens = (size.Bytes + size.InstructionBytes + 3) / 4
		return size
	}
	everyone := f.tokens.Local(events.DefaultTenant)
	reading := &toolset.Set{Name: "reading", Servers: map[string][]string{"b": {"*", "!rm"}}}
	cost := must(f.gateway.Cost(t.Context(), everyone, CostQuery{Toolsets: []*toolset.Set{reading}}))(t)
	equal(t, "total", cost.Total, offered("", access.Token{}))
	equal(t, "tools and warnings", [2]int{cost.Total.Tools, len(cost.Warnings)}, [2]int{3, 0})
	equal(t, "servers", fmt.Sprint(cost.Servers), fmt.Sprint([]Size{offered("a", access.Token{Servers: []string{"a"}}), offered("b", access.Token{Servers: []string{"b"}})}))
	equal(t, "a tool set", cost.Toolsets[0], offered("reading", access.Token{Servers: []string{"b"}, Tools: []string{"get"}}))

	confined := everyone.Within(toolset.Fixed(reading))
	one := must(CostOf(t.Context(), f.client, confined, CostQuery{Server: "b"}))(t)
	equal(t, "one server's tools", fmt.Sprint(len(one.Tools), one.Tools[0].Name, one.Tools[0].Bytes), fmt.Sprint(1, "get", cost.Toolsets[0].Bytes))
	if _, err := f.gateway.Cost(t.Context(), confined, CostQuery{Server: "a"}); !errors.Is(err, events.UnknownServer) {
		t.Errorf("a server that the caller may not see: %v", err)
	}

	f.add("c", f.serving(mcptest.Legacy, "read"), func(s *events.Spec) { s.View.SpillOver = 50_000 })
	total := must(f.gateway.Cost(t.Context(), everyone, CostQuery{}))(t).Total
	equal(t, "with the tool that reads stored results", total, offered("", access.Token{}))
	equal(t, "tools with that one", total.Tools, 5)
	equal(t, "with no gateway", must(CostOf(t.Context(), f.client, everyone, CostQuery{}))(t).Total, total)
}

func TestCostWarnsOfWhatProvidersRefuse(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{NameLength: 64})
	schema := func(name, members string) string {
		return `{"name":"` + name + `","inputSchema":{"type":"object",` + members + `}}`
	}
	fits, long := strings.Repeat("f", 45), strings.Repeat("l", 46)
	f.add("a", mcptest.Start(t, mcptest.Options{Tools: append(mcptest.Tools("2fa", fits, long),
		schema("either", `"anyOf":[{}]`), schema("keys", `"properties":{"ok":{},"$filter":{}}`), schema("wide", `"properties":{"`+strings.Repeat("k", 65)+`":{}}`),
		schema("sound", `"properties":{"a.b-c_1":{"oneOf":[{}]},"anyOf":{}}`))}))
	f.add("3d", f.serving(mcptest.Legacy, "draw"))
	var many []string
	for i := range 128 {
		many = append(many, fmt.Sprint("t", i))
	}
	f.add("many", f.serving(mcptest.Legacy, many...))
	sets := []*toolset.Set{{Name: "full", Servers: map[string][]string{"many": {"*"}}}, {Name: "over", Servers: map[string][]string{"many": {"*"}, "3d": {"*"}}}}
	var got []string
	for _, w := range must(f.gateway.Cost(t.Context(), f.tokens.Local(events.DefaultTenant), CostQuery{Toolsets: sets}))(t).Warnings {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(w.Provider, w.Rule, w.Server, w.Tool, w.Toolset)), " "))
		equal(t, "named in "+w.Message, strings.Contains(w.Message, w.Provider) && strings.Contains(w.Message, w.Tool+w.Toolset), true)
	}
	equal(t, "warnings", strings.Join(got, "\n"), strings.Join([]string{
		"OpenAI tool-count", "Gemini leading-digit 3d draw", "Gemini leading-digit a 2fa", "Anthropic top-level-combinator a either",
		"Anthropic property-key a keys", "OpenAI name-length a " + long, "Anthropic property-key a wide", "OpenAI tool-count over",
	}, "\n"))
}
