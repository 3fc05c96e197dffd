package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/rules"
)

// ruleKeys are those of one of toolberth's own rules. The rules of clients are in rules.go.
var ruleKeys = []string{"tools", "when", "then", "reason", "selfApprove"}

// readCallRules reads the key rules. Unlike any other key, an entry's adds to that of the defaults.
func (e *entry) readCallRules() {
	e.keys.take("rules")
	known := len(e.faults)
	e.refuseMisplaced("rules", func(n *node) bool {
		return slices.ContainsFunc(n.items, func(rule *node) bool { return rule.get("then") != nil })
	})
	e.addCallRules(e.doc.top.get("defaults"), "defaults.rules")
	e.addCallRules(e.src.value, "rules")
	if count := len(e.spec.Rules); count > rules.MaxRules {
		e.fail(field{e.src.value, "the entry"}, "has %d rules, with those of the defaults, and the limit is %d", count, rules.MaxRules)
	}
	// The reason why a server is invalid has no line, and a file may have many rules.
	e.ruleFaults = slices.Clone(e.faults[known:])
	for _, fault := range e.ruleFaults {
		if !e.spec.Disabled {
			e.warn(fault)
		}
	}
}

// refuseMisplaced fails if a key that was meant to restrict every server is where nothing reads
// it: at the top level, or in defaults that are misspelt or replaced. isOurs tells its value from a client's.
func (e *entry) refuseMisplaced(key string, isOurs func(*node) bool) {
	for _, m := range e.doc.strays {
		if fold(m.key) == key && isOurs(m.value) {
			e.fail(field{m.value, key}, `is at the top level; put it in "defaults", or in a server's entry`)
		} else if inside := m.value.get(key); fold(m.key) != key && inside != nil {
			e.fail(field{inside, key}, `is in %s, which is misspelt or given twice; put it in one "defaults"`, quoteKey(m.key))
		}
	}
}

// warn makes a note that apply and the log show too.
func (e *entry) warn(n Note) { e.notes, e.guesses = append(e.notes, n), append(e.guesses, n) }

func (e *entry) addCallRules(holder *node, path string) {
	f := field{holder.get("rules"), path}
	switch {
	case !f.set():
	case countKey(holder, "rules") > 1:
		e.fail(f, "is given twice; put all the rules in one list")
	case f.is(null):
	case !f.is(list):
		e.fail(f, `must be a list, such as [{"tools": ["drop_*"], "then": "deny"}]`)
	default:
		for i, item := range f.items {
			var rule events.Rule
			if len(e.spec.Rules) < rules.MaxRules {
				rule = e.callRule(field{item, fmt.Sprintf("%s[%d]", path, i)})
			}
			e.spec.Rules = append(e.spec.Rules, rule)
		}
	}
}

func countKey(n *node, key string) (count int) {
	for _, m := range n.members {
		if fold(m.key) == fold(key) {
			count++
		}
	}
	return count
}

func (e *entry) callRule(f field) (rule events.Rule) {
	if !f.is(object) {
		e.fail(f, `must be an object with a "then"`)
		return rule
	}
	e.checkRuleKeys(f)
	of := func(key string) field { return field{f.get(key), f.path + "." + key} }

	rule.Tools = sortedSet(strict(e.names(of("tools"))))
	e.checkRuleTools(of("tools"), rule.Tools)
	rule.When = e.word(of("when"))
	if rule.When != "" {
		if err := rules.CheckCondition(rule.When); err != nil {
			e.fail(of("when"), "%v", err)
		} else if strings.Contains(rule.When, "${") {
			e.note(of("when"), "takes ${...} as it is written, and not as a variable")
		}
	}
	rule.Then = events.RuleAction(e.choice(of("then"), string(events.RuleAllow), string(events.RuleDeny), string(events.RuleApprove)))
	if !of("then").set() {
		e.fail(f, `needs a "then": allow, deny or approve`)
	}
	rule.Reason = e.word(of("reason"))
	if len(rule.Reason) > rules.MaxReasonBytes {
		e.fail(of("reason"), "is longer than %d bytes", rules.MaxReasonBytes)
	}
	rule.SelfApprove = e.flag(of("selfApprove"), false)
	if rule.SelfApprove && rule.Then != events.RuleApprove {
		e.fail(of("selfApprove"), `goes only with "then": "approve"`)
	}
	return rule
}

// checkRuleKeys refuses what any other object would only be given a note for: a rule that
// lost a key would match more calls, or fewer.
func (e *entry) checkRuleKeys(f field) {
	members, twice := f.distinct(fold)
	if len(twice) > 0 {
		e.fail(field{&node{line: twice[0].Line}, f.path}, "has a key twice")
	}
	for _, m := range members {
		key := field{&node{line: m.line}, f.child(m).path}
		switch near := nearest(m.key, ruleKeys); {
		case isRemark(m.key):
		case near != "":
			e.fail(key, "is not a known key; did you mean %q?", near)
		case !hasKey(ruleKeys, m.key):
			e.fail(key, "is not a known key; a rule has %s", strings.Join(ruleKeys, ", "))
		case fold(m.key) != "reason" && strings.TrimSpace(m.value.text) == "" && len(m.value.items)+len(m.value.members) == 0:
			e.fail(key, "is empty; give it a value, or leave it out")
		}
	}
}

// checkRuleTools points out globs that cannot match as their author meant.
func (e *entry) checkRuleTools(f field, globs []string) {
	for _, g := range globs {
		switch {
		case g == "":
			e.fail(f, "has an empty name")
		case strings.HasPrefix(g, "!"):
			e.fail(f, `cannot leave tools out with "!"; put a rule that allows them first`)
		case strings.HasPrefix(g, e.spec.Name+"__"):
			e.warn(f.remark("takes the server's own names for its tools, which do not start with %q", e.spec.Name+"__"))
		}
	}
	renames := e.spec.View.Rename
	for _, own := range slices.Sorted(maps.Keys(renames)) {
		if _, swapped := renames[renames[own]]; !swapped && slices.Contains(globs, renames[own]) && !glob.Match(globs, own) {
			e.fail(f, "takes the server's own names for its tools: write %s for the one that is renamed to %s", quoteKey(own), quoteKey(renames[own]))
		}
	}
}
