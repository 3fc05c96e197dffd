package calls

import (
	"context"
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/rules"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// judgedCall returns a function that takes one call through both stages of the rules, which must allow it.
func judgedCall(tb testing.TB, conditions ...string) func() {
	spec := events.Spec{Name: "db", Endpoint: events.Endpoint{Command: "db"}}
	for _, when := range conditions {
		spec.Rules = append(spec.Rules, events.Rule{Tools: []string{"q*"}, When: when, Then: events.RuleDeny})
	}
	key, _ := seal.Parse(seal.Generate())
	record := registry.Successor(nil, events.DefaultTenant, spec.Name, 0)
	registry.Register(key, record, spec, "", time.Now())
	r := &Request{
		Server: NewServer(owned.New(&owned.Env{Key: key, CheckRules: rules.Check}, store.Stored{Record: record, Seq: 1}), nil),
		Caller: &access.Caller{Name: "ann", Groups: []string{"dba"}}, kind: events.Tool, name: "query",
		params: []byte(`{"name":"query","arguments":{"sql":"SELECT name FROM users WHERE id = 42","database":"shop","limit":10,"tags":["a","b"]}}`),
	}
	stages := Chain(func(context.Context, *Request) rpc.Reply { return rpc.Reply{} }, judge(store.Bodies{}), judgeAgain(store.Bodies{}))
	return func() {
		r.passed = nil
		if reply := stages(context.Background(), r); reply.Error != nil || (r.passed != nil) != (len(conditions) > 0) {
			tb.Fatalf("the call gave %v, after the rules %v", reply.Error, r.passed)
		}
	}
}

func TestACallToAServerWithoutRulesAllocatesNothingForThem(t *testing.T) {
	if n := testing.AllocsPerRun(100, judgedCall(t)); n != 0 {
		t.Errorf("it made %v allocations", n)
	}
}

// All ten rules apply to the call and none matches, so every one is evaluated.
func BenchmarkRules(b *testing.B) {
	for name, conditions := range map[string][]string{"none": nil, "ten": {
		`args.sql.startsWith('drop')`, `args.sql.lowerAscii().contains('truncate')`, `args.sql.matches('(?i)^\\s*alter')`,
		`args.limit > 1000`, `has(args.force) && args.force`, `args.database in ['billing', 'payroll']`,
		`!('dba' in caller.groups)`, `caller.name == 'intern'`, `tool.name.endsWith('_all')`, `args.tags.exists(t, t == 'prod')`,
	}} {
		b.Run(name, func(b *testing.B) {
			call := judgedCall(b, conditions...)
			call() // which compiles the rules
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}
