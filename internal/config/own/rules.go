package own

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/rules"
)

// ruleKeys are those of one of toolberth's own rules. The rules of clients are in package restrict.
var ruleKeys = []string{"tools", "when", "then", "reason", "selfApprove"}

// readRules reads the key rules, and returns its faults. Unlike any other key, an entry's adds to that of the defaults.
func readRules(r *field.Reader, file *layout.File, src layout.Entry, spec *events.Spec) (faults []tree.Note) {
	known := len(r.Faults)
	file.RefuseMisplaced(r, "rules", func(n *tree.Node) bool {
		return slices.ContainsFunc(n.Items, func(rule *tree.Node) bool { return rule.Get("then") != nil })
	})
	addRules(r, spec, file.Top.Get("defaults"), "defaults.rules")
	addRules(r, spec, src.Value, "rules")
	if count := len(spec.Rules); count > rules.MaxRules {
		r.Fail(src.Whole(), "has %d rules, with those of the defaults, and the limit is %d", count, rules.MaxRules)
	}
	// The reason why a server is invalid has no line, and a file may have many rules.
	for _, fault := range r.Faults[known:] {
		faults = append(faults, fault.Note)
		if !spec.Disabled {
			r.Warn(fault.Note)
		}
	}
	return faults
}

func addRules(r *field.Reader, spec *events.Spec, holder *tree.Node, path string) {
	f := field.At(holder.Get("rules"), path)
	switch {
	case !f.Set():
	case countKey(holder, "rules") > 1:
		r.Fail(f, "is given twice; put all the rules in one list")
	case f.Is(tree.Null):
	case !f.Is(tree.List):
		r.Fail(f, `must be a list, such as [{"tools": ["drop_*"], "then": "deny"}]`)
	default:
		for i, item := range f.Items {
			var rule events.Rule
			if len(spec.Rules) < rules.MaxRules {
				rule = readRule(r, spec.Name, spec.View.Rename, field.At(item, fmt.Sprintf("%s[%d]", path, i)))
			}
			spec.Rules = append(spec.Rules, rule)
		}
	}
}

func countKey(n *tree.Node, key string) (count int) {
	for _, m := range n.Members {
		if tree.Fold(m.Key) == tree.Fold(key) {
			count++
		}
	}
	return count
}

func readRule(r *field.Reader, server string, renames map[string]string, f field.Field) (rule events.Rule) {
	if !f.Is(tree.Object) {
		r.Fail(f, `must be an object with a "then"`)
		return rule
	}
	checkRuleKeys(r, f)

	rule.Tools = field.SortedSet(r.Globs(f.Key("tools")))
	checkRuleTools(r, server, renames, f.Key("tools"), rule.Tools)
	rule.When = r.Word(f.Key("when"))
	if rule.When != "" {
		if err := rules.CheckCondition(rule.When); err != nil {
			r.Fail(f.Key("when"), "%v", err)
		} else if strings.Contains(rule.When, "${") {
			r.Note(f.Key("when"), "takes ${...} as it is written, and not as a variable")
		}
	}
	rule.Then = events.RuleAction(r.Choice(f.Key("then"), string(events.RuleAllow), string(events.RuleDeny), string(events.RuleApprove)))
	if !f.Key("then").Set() {
		r.Fail(f, `needs a "then": allow, deny or approve`)
	}
	rule.Reason = r.Word(f.Key("reason"))
	if len(rule.Reason) > rules.MaxReasonBytes {
		r.Fail(f.Key("reason"), "is longer than %d bytes", rules.MaxReasonBytes)
	}
	rule.SelfApprove = r.Flag(f.Key("selfApprove"), false)
	if rule.SelfApprove && rule.Then != events.RuleApprove {
		r.Fail(f.Key("selfApprove"), `goes only with "then": "approve"`)
	}
	return rule
}

// checkRuleKeys refuses what any other object would only be given a note for: a rule that
// lost a key would match more calls, or fewer.
func checkRuleKeys(r *field.Reader, f field.Field) {
	members, twice := f.Distinct(tree.Fold)
	if len(twice) > 0 {
		r.Fail(field.At(&tree.Node{Line: twice[0].Line}, f.Path), "has a key twice")
	}
	for _, m := range members {
		key := field.At(&tree.Node{Line: m.Line}, f.Child(m).Path)
		switch near := tree.Nearest(m.Key, ruleKeys); {
		case tree.IsRemark(m.Key):
		case near != "":
			r.Fail(key, "is not a known key; did you mean %q?", near)
		case !tree.HasKey(ruleKeys, m.Key):
			r.Fail(key, "is not a known key; a rule has %s", strings.Join(ruleKeys, ", "))
		case tree.Fold(m.Key) != "reason" && strings.TrimSpace(m.Value.Text) == "" && len(m.Value.Items)+len(m.Value.Members) == 0:
			r.Fail(key, "is empty; give it a value, or leave it out")
		}
	}
}

// checkRuleTools points out globs that cannot match as their author meant.
func checkRuleTools(r *field.Reader, server string, renames map[string]string, f field.Field, globs []string) {
	for _, g := range globs {
		switch {
		case g == "":
			r.Fail(f, "has an empty name")
		case strings.HasPrefix(g, "!"):
			r.Fail(f, `cannot leave tools out with "!"; put a rule that allows them first`)
		case strings.ContainsAny(g, "“”‘’"):
			r.Fail(f, "has a name in curly quotes, which would match no tool; type straight ones")
		case strings.HasPrefix(g, server+"__"):
			r.Warn(f.Remark("takes the server's own names for its tools, which do not start with %q", server+"__"))
		}
	}
	for _, own := range slices.Sorted(maps.Keys(renames)) {
		if _, swapped := renames[renames[own]]; !swapped && slices.Contains(globs, renames[own]) && !glob.Match(globs, own) {
			r.Fail(f, "takes the server's own names for its tools: write %s for the one that is renamed to %s", tree.QuoteKey(own), tree.QuoteKey(renames[own]))
		}
	}
}
