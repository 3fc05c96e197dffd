package config

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestTheRulesOfTheDefaultsComeBeforeAServersOwn(t *testing.T) {
	file := load(t, "c.yaml", `
defaults:
  rules: [{tools: drop_*, then: deny, reason: never}]
mcpServers:
  bare: {command: x, roles: [a]}
  empty: {command: x, rules: []}
  own:
    command: x
    rules:
      - when: |
          args.a == 1 &&
            args.b == 2
        then: Approve
        self_approve: true
        comment: for people
`)
	shared := events.Rule{Tools: []string{"drop_*"}, Then: events.RuleDeny, Reason: "never"}
	own := events.Rule{When: "args.a == 1 &&\n  args.b == 2", Then: events.RuleApprove, SelfApprove: true}
	for i, want := range [][]events.Rule{{shared}, {shared}, {shared, own}} {
		equal(t, "invalid", file.Servers[i].Spec.Invalid, "")
		equal(t, "rules", file.Servers[i].Spec.Rules, want)
	}
}

func TestAFaultInARuleMakesItsServerInvalidAndHasItsLine(t *testing.T) {
	for rule, want := range map[string]string{
		`{"when": "args.sql ==", "then": "deny"}`:      "rules[1].when is not valid CEL at column 12",
		`{"when": "user.name == 'a'", "then": "deny"}`: "undeclared reference to 'user'",
		`{"when": "1 + 1", "then": "deny"}`:            "must be true or false",
		`{"when": "", "then": "allow"}`:                "rules[1].when is empty",
		`{"when": null, "then": "allow"}`:              "rules[1].when is empty",
		`{"tools": [], "then": "allow"}`:               "rules[1].tools is empty",
		`{"tools": ["*", "!read"], "then": "allow"}`:   `cannot leave tools out with "!"`,
		`{"tools": ["“drop_*”"], "then": "deny"}`:      "in curly quotes",
		`{"tools": ["ask"], "then": "deny"}`:           `write "query" for the one that is renamed to "ask"`,
		`{"wehn": "false", "then": "allow"}`:           `did you mean "when"?`, //nolint:misspell // as a user types it
		`{"unless": "false", "then": "allow"}`:         "rules[1].unless is not a known key",
		`{"then": "denny"}`:                            "must be one of allow, deny, approve",
		`{"then": "deny", "then": "allow"}`:            "has a key twice",
		`{"tools": ["a"]}`:                             `needs a "then"`,
		`{"then": "deny", "selfApprove": true}`:        "goes only with",
		`"deny"`:                                       "must be an object",
	} {
		list := "\"rules\": [{\"then\": \"allow\"},\n" + rule + "]"
		for _, text := range []string{
			`{"mcpServers": {"db": {"command": "x", "renameTools": {"query": "ask"}, ` + list + `}}}`,
			`{"mcpServers": {"db": {"command": "x", "renameTools": {"query": "ask"}, "rules": []}}, "defaults": {` + list + `}}`,
		} {
			s := load(t, "c.json", text).Servers[0]
			if !strings.Contains(s.Spec.Invalid, want) || len(s.Notes) == 0 || s.Notes[0].Line != 2 || !strings.Contains(s.Notes[0].Text, want) {
				t.Errorf("%s is invalid for %q, with the notes %v; want %q on line 2", text, s.Spec.Invalid, s.Notes, want)
			}
		}
	}
	for keys, want := range map[string]string{
		`"rule": [{"then": "deny"}]`:                                  `did you mean "rules"?`,
		`"rules": {"then": "deny"}`:                                   "must be a list",
		`"rules": [{"then": "deny"}], "rules": []`:                    "is given twice",
		`"rules": [` + strings.Repeat(`{"then": "deny"},`, 101) + `]`: "has 101 rules",
	} {
		if s := one(`{"command": "x", ` + keys + `}`); !strings.Contains(s.Spec.Invalid, want) {
			t.Errorf("%.80s is invalid for %q, want %q", keys, s.Spec.Invalid, want)
		}
	}
}

func TestARestrictionWhereNothingReadsItStopsTheServers(t *testing.T) {
	const deny = `"rules": [{"then": "deny"}]`
	for top, want := range map[string]string{
		deny:                        "rules is at the top level",
		`"sandbox": {"read": []}`:   "sandbox is at the top level",
		`"default": {` + deny + `}`: `rules is in "default", which`,
		`"defaults": {` + deny + `}, "defaults": {}`: "given twice",
		`"defualts": {"sandbox": true}`:              `sandbox is in "defualts"`, //nolint:misspell // as a user types it
		// These are other programs' own.
		`"rules": ["Be brief", {"name": "a", "rule": "b"}]`: "",
		`"sandbox": {"enabled": true, "network": {}}`:       "",
	} {
		got := load(t, "c.json", `{`+top+`, "mcpServers": {"db": {"command": "x"}}}`).Servers[0].Spec.Invalid
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("with %s it is invalid for %q, want %q", top, got, want)
		}
	}
	lifted := load(t, "c.yaml", "defaults: {sandbox: true}\nmcpServers:\n  db:\n    command: x\n    sandbox:\n")
	contains(t, "an empty sandbox", lifted.Servers[0].Spec.Invalid, "sandbox is empty")
}

func TestYAMLDoesNotDropTheNotOfACondition(t *testing.T) {
	for _, end := range []string{"\n", "\r\n"} {
		text := "mcpServers:" + end + "  é: {command: x, rules: [{then: deny, when: ! has(args.a)}]}" + end
		if _, err := parse("/conf/c.yaml", []byte(text), testOptions()); err == nil || !strings.Contains(err.Error(), "line 2, column 46: YAML tags") {
			t.Errorf("%q gave %v", text, err)
		}
		quoted := strings.NewReplacer("é", "db", "! has(args.a)", "'! has(args.a)'").Replace(text)
		equal(t, "in quotes", load(t, "c.yaml", quoted).Servers[0].Spec.Rules[0].When, "! has(args.a)")
	}
}
