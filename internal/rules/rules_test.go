package rules

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func compile(t testing.TB, list ...events.Rule) *Set {
	t.Helper()
	set, err := Compile(list)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func callWith(arguments string) Call {
	return Call{
		Tool: "query", Annotations: `{"readOnlyHint":true}`, Caller: "ann", Groups: []string{"dba"},
		Params: []byte(`{"name":"query","arguments":` + arguments + `}`),
	}
}

// outcome returns "yes" or "no" if the condition could be judged, and otherwise why not.
func outcome(t *testing.T, when string, call Call) string {
	t.Helper()
	switch v := compile(t, events.Rule{When: when, Then: events.RuleApprove}).Judge(call); v.Action {
	case events.RuleApprove:
		return "yes"
	case events.RuleAllow:
		return "no"
	default:
		return string(v.Action) + ": " + v.Reason
	}
}

func wantDenied(t *testing.T, got, reason, what string) {
	t.Helper()
	if !strings.HasPrefix(got, "deny: ") || !strings.Contains(got, reason) {
		t.Errorf("%.200s gave %q, want a denial with %q", what, got, reason)
	}
}

func TestTheFirstRuleThatMatchesDecides(t *testing.T) {
	set := compile(t,
		events.Rule{Tools: []string{"query"}, When: `args.sql == 'drop tmp'`, Then: events.RuleAllow},
		events.Rule{Tools: []string{"q*"}, When: `args.sql.startsWith('drop')`, Then: events.RuleDeny, Reason: "never"},
		events.Rule{Tools: []string{"migrate"}, Then: events.RuleApprove, SelfApprove: true},
	)
	for _, c := range []struct {
		tool, arguments string
		want            Verdict
	}{
		{"query", `{"sql":"drop tmp"}`, Verdict{Action: events.RuleAllow, Rule: 1}},
		{"query", `{"sql":"drop all"}`, Verdict{Action: events.RuleDeny, Rule: 2, Reason: "never"}},
		{"query", `{"sql":"select"}`, Verdict{Action: events.RuleAllow}},
		{"migrate", `{}`, Verdict{Action: events.RuleApprove, Rule: 3, SelfApprove: true}},
		{"migrate", `{"a":1,"a":2}`, Verdict{Action: events.RuleDeny, Rule: 3, Reason: "it cannot be judged, since " + errKeyTwice.Error()}},
		{"other", `{"a":1,"a":2}`, Verdict{Action: events.RuleAllow}},
	} {
		call := callWith(c.arguments)
		call.Tool = c.tool
		if got := set.Judge(call); got != c.want {
			t.Errorf("%s %s gave %+v, want %+v", c.tool, c.arguments, got, c.want)
		}
	}
}

func TestConditions(t *testing.T) {
	for _, c := range [][3]string{
		{`args.sql.trim().lowerAscii().startsWith('drop')`, `{"sql":"\n \u0044ROP É"}`, "yes"},
		{`args.sql.upperAscii() == 'AZ{é'`, `{"sql":"az{é"}`, "yes"},
		{`args.sql.matches('(?i)\\bdrop\\b')`, `{"sql":"x; Drop t"}`, "yes"},
		{`args.sql.matches(r'\bdrop\s')`, `{"sql":"x; drop t"}`, "yes"},
		{`matches(args.sql, '^drop')`, `{"sql":"x drop"}`, "no"},
		{`'..' in args.path.split('/')`, `{"path":"a\/..\/b"}`, "yes"},
		{`args.s == '😀\\"'`, `{"s":"\ud83d\ude00\\\""}`, "yes"},
		{`has(args.sql) && args.sql == 'x'`, `null`, "no"},
		{`args.?a.b.orValue(7) == 7`, `{ "a" : { } }`, "yes"},
		{`args.force`, `{"force":true}`, "yes"},
		{`args.a == null && args.b == [1, [false], {'camelCase': ''}]`, `{"a":null,"b":[1, [false ],{"camelCase":""}]}`, "yes"},
		{`{'k': 1} == args && args != {'k': 2} && type(args) == map`, `{"k":1}`, "yes"},
		{`args.exists(k, args[k] == 2) && size(args) == 2`, `{"b":1,"A":2}`, "yes"},
		{`args.l.filter(n, n > 1).map(n, n * 2) == [4, 6]`, `{"l":[1,2,3]}`, "yes"},
		{`args.l.exists(tool, tool.id == 1)`, `{"l":[{"id":1}]}`, "yes"},
		{`tool.name == 'query' && has(tool.annotations) && tool.annotations.readOnlyHint && !has(tool.annotations.title)`, `{}`, "yes"},
		{`caller.name == 'ann' && 'dba' in caller.groups && caller['name'] == 'ann'`, `{"caller":{"name":"bob"},"caller.name":"bob"}`, "yes"},

		{`args.id == 9007199254740993`, `{"id":9007199254740993}`, "yes"},
		{`args.id == 9007199254740993`, `{"id":9007199254740992}`, "no"},
		{`args.id == -9223372036854775808`, `{"id":-9223372036854775807}`, "no"},
		{`args.id == 18446744073709551615u && args.id > 0`, `{"id":18446744073709551615}`, "yes"},
		{`args.id == 18446744073709551615u`, `{"id":18446744073709551614}`, "no"},
		{`args.l.all(n, n == 1000 && n + 1 == 1001 && n > 999.5)`, `{"l":[1000,1e3,1000.0,10000E-1,0.001e+6]}`, "yes"},
		{`args.l.all(n, n == 0)`, `{"l":[0,-0,-0.0,0e99]}`, "yes"},
		{`args.a > 1 && args.a < 2 && args.b > 1000`, `{"a":1.5,"b":6.02e23}`, "yes"},
		{`args.a == 1`, `{"a":1,"unread":123456789012345678901234567890}`, "yes"},
	} {
		if got := outcome(t, c[0], callWith(c[1])); got != c[2] {
			t.Errorf("%s of %s gave %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestARuleThatFailsToEvaluateDeniesAndQuotesNoArgument(t *testing.T) {
	for when, reason := range map[string]string{
		`args.sql == 'x'`:                  `the key "sql", which is missing`,
		`args[args.s] == 1`:                "a key or an item that is missing",
		`args.l[3] == 1`:                   "a key or an item that is missing",
		`args.l.startsWith('x')`:           "not of the type",
		`args.l.lowerAscii() == 'x'`:       "not of the type",
		`args.l.matches('x')`:              "not of the type",
		`args.s > 3`:                       "not of the type",
		`args.s`:                           "neither true nor false",
		`timestamp(args.s) > timestamp(0)`: "fails on one of its values",
		`1 / size(args.l) == 1`:            "fails on one of its values",
	} {
		got := outcome(t, when, callWith(`{"s":"hunter2","l":[]}`))
		wantDenied(t, got, reason, when)
		if strings.Contains(got, "hunter2") {
			t.Errorf("%s gave away an argument: %s", when, got)
		}
	}
}

func TestWhatAServerCouldReadDifferentlyDenies(t *testing.T) {
	const when = `has(args.sql) && args.sql == 'drop' || 'n' in args && args.n in [5] || args.?o == optional.of({'k': 1})`
	for arguments, want := range map[string]error{
		`{"sql":"select","sql":"drop"}`:          errKeyTwice,
		`{"sql":"select","\u0073ql":"drop"}`:     errKeyTwice,
		`{"sql":"select","SQL":"drop"}`:          errKeyTwice,
		`{"sql":"select","ſql":"drop"}`:          errKeyTwice,
		`{"x":[{"y":{"k":1,"z":0,"\u212a":2}}]}`: errKeyTwice,
		`{},"arguments":{"sql":"drop"}`:          errKeyTwice,
		`{},"Arguments":{"sql":"drop"}`:          errKeyTwice,
		`{},"name":"other"`:                      errKeyTwice,
		`{"SQL":"drop"}`:                         errKeyCase,
		`{"N":5}`:                                errKeyCase,
		`{"o":{"K":1}}`:                          errKeyCase,
		`{"sql\u0000":"drop"}`:                   errKeyWithNUL,
		"{\"sql\":\"dr\xffop\"}":                 errNotUnicode,
		`{"sql":"dr\ud800op"}`:                   errNotUnicode,
		`{"sql":"\ud800\u0064rop"}`:              errNotUnicode,
		`{"s\udc00ql":"drop"}`:                   errNotUnicode,
		`{"sql":"\ud800"}`:                       errNotUnicode,
		`"{\"sql\":\"drop\"}"`:                   errNoObject,
		`["drop"]`:                               errNoObject,
		`{"n":18446744073709551621}`:             errInexact,
		`{"n":-9223372036854775809}`:             errInexact,
		`{"n":[[1e999]]}`:                        errInexact,
		`{"n":5.00000000000000000001}`:           errInexact,
		`{"n":9007199254740993.0}`:               errInexact,
		`{"n":1e-999}`:                           errInexact,
	} {
		wantDenied(t, outcome(t, when, callWith(arguments)), want.Error(), arguments)
	}
	for params, reason := range map[string]string{
		`{"name":"query","Arguments":{"sql":"drop"}}`:    errKeyCase.Error(),
		`{"name":"query"}{"arguments":{"sql":"drop"}}`:   "not valid JSON",
		`{"name":"query","arguments":{"sql":"drop"},}  `: "not valid JSON",
	} {
		wantDenied(t, outcome(t, when, Call{Params: []byte(params)}), reason, params)
	}
	wantDenied(t, outcome(t, `has(tool.annotations.a)`, Call{Params: []byte(`{}`), Annotations: `{"a":1,"a":2}`}), "annotations", "annotations")
}

func TestWorkIsBounded(t *testing.T) {
	text, list := strings.Repeat("a", 1<<20), "["+strings.Repeat("0,", 4999)+"0]"
	call := callWith(`{"s":"` + text + `","l":` + list + `}`)
	for _, when := range []string{
		`args.l.all(a, args.l.all(b, args.l.all(c, a == c)))`,
		`args.l.all(a, args.s + args.s != '')`,
		`args.l.exists(a, 1 in args.l)`,
		`args.s.matches('(a?){1000}b')`,
		`size(args.s.split('')) > 0`,
		`[args.l]` + strings.Repeat(`.map(x, x + x)`, 40) + `.exists(x, 1 in x)`,
		`[1]` + strings.Repeat(`.map(x, [x, x, x, x])`, 40) + `.all(x, x == x)`,
	} {
		wantDenied(t, outcome(t, when, call), errTooCostly.Error(), when)
	}
	if got := outcome(t, `args.s.lowerAscii().contains('drop') || args.s.matches('drop') || args.l.map(a, size(args.l)).exists(a, a == 1)`, call); got != "no" {
		t.Errorf("an ordinary rule on a large call gave %q", got)
	}
	wantDenied(t, outcome(t, `true`, callWith(`{"l":[`+strings.Repeat("0,", maxValues)+`0]}`)), "more than 250000 values", "a long list")

	many := make([]events.Rule, MaxRules)
	for i := range many {
		many[i] = events.Rule{When: `args.s.contains('b')`, Then: events.RuleAllow}
	}
	if v := compile(t, many...).Judge(call); v.Action != events.RuleDeny {
		t.Errorf("the rules do not share one budget: %+v", v)
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	when := func(source string) events.Rule { return events.Rule{When: source, Then: events.RuleDeny} }
	for want, r := range map[string]events.Rule{
		"not valid CEL at column 13":    when(`args.sql == `),
		"its line 2, column 3":          when("true &&\n  arg.sql"),
		"undeclared reference to 'req'": when(`req.x == 1`),
		"reads caller.group,":           when(`'a' in caller.group`),
		"reads tool.title,":             when(`has(tool.title)`),
		"no matching overload":          when(`caller.groups == 'dba'`),
		"is of type string":             when(`tool.name`),
		"invalid matches argument":      when(`args.s.matches('(')`),
		"a string in quotes":            when(`args.s.matches(args.p)`),
		"a backspace in a pattern":      when(`args.s.matches('\bdrop\b')`),
		`error at: '\u00a0'`:            when("args.a ==\u00a01"),
		"longer than 4096":              when(strings.Repeat(" ", MaxConditionBytes) + "true"),
		`"then" must be`:                {Then: "block"},
		`"reason" is longer`:            {Then: events.RuleDeny, Reason: strings.Repeat("x", MaxReasonBytes+1)},
		`"tools" has an empty`:          {Then: events.RuleDeny, Tools: []string{""}},
	} {
		if _, err := Compile([]events.Rule{when("true"), r}); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "rule 2: ") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := Compile(make([]events.Rule, MaxRules+1)); err == nil || !strings.Contains(err.Error(), "limit is 100") {
		t.Errorf("too many rules gave %v", err)
	}
}

func TestAPastCallIsUndecidedOnlyByWhatIsUnknown(t *testing.T) {
	call := Call{Tool: "query", Caller: "ann", Unknown: Unknown{Arguments: true, Annotations: true, Groups: true}}
	for when, want := range map[string]string{
		`caller.name == 'ann'`:                   "yes",
		`args.sql == 'x' && tool.name == 'list'`: "no",
		`has(args.sql)`:                          "undecided: it reads args, which is not known",
		`args == {}`:                             "undecided: it reads args, which is not known",
		`args.?sql.orValue('') == 'x'`:           "undecided: it reads args, which is not known",
		`'dba' in caller.groups`:                 "undecided: it reads caller.groups, which is not known",
		`has(tool.annotations.title)`:            "undecided: it reads tool.annotations, which is not known",
	} {
		if got := outcome(t, when, call); got != want {
			t.Errorf("%s gave %q, want %q", when, got, want)
		}
	}
}

func FuzzAStringReadsAsEncodingJSONReadsIt(f *testing.F) {
	for _, seed := range []string{`"a"`, `"\u00e9\n\/\b\f"`, `"\ud83d\ude00"`, `"\\ud800"`, `"\ud800"`, `{"a":[1,{}]}`, `1e3`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want string
		if got, err := readJSON(data, new(error)); err == nil && json.Unmarshal(data, &want) == nil && want != "" && got.Value() != want {
			t.Errorf("%s reads as %q, want %q", data, got, want)
		}
	})
}
