package restrict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/glob"
)

// settings reads the rules of one file for one entry, to whose reader its faults go.
type settings struct {
	*field.Reader
	Rules
	// origin is put before a rule's path if it is in another file than the entry.
	origin string
}

// beside returns the settings of another file. Its rules also name the servers of yet
// others, so one that matches no entry gets no note.
func (in settings) beside(path string, top *tree.Node) settings {
	in.top, in.origin, in.matched = top, path+": ", map[tree.Note]bool{}
	return in
}

// setting returns a value by its dotted path.
func (in settings) setting(path string) field.Field {
	return field.At(field.Setting(in.top, path).Node, in.origin+path)
}

// rules returns the items of a list of rules. One that cannot be read is a fault.
func (in settings) rules(list field.Field) []field.Field {
	if list.Is(tree.Scalar) && strings.ContainsAny(list.Text, ",;") {
		in.Fail(list, `must be a list, such as ["a", "b"]`)
	}
	rules := in.Items(list)
	for i, rule := range rules {
		rules[i] = rule.With(strings.TrimSpace(tree.Visible(rule.Text)))
	}
	return rules
}

// ruleObjects returns the items of a list of rules that are objects.
func (in settings) ruleObjects(f field.Field) []field.Field {
	if !f.Is(tree.List) {
		if f.Set() {
			in.Fail(f, "must be a list")
		}
		return nil
	}
	var rules []field.Field
	for i, n := range f.Items {
		if rule := field.At(n, fmt.Sprintf("%s[%d]", f.Path, i)); rule.Is(tree.Object) {
			rules = append(rules, rule)
		} else {
			in.Fail(rule, "must be an object")
		}
	}
	return rules
}

// track records whether a rule matches this entry, and returns that. The name is
// what a note may quote, and is empty if the rule could hold a secret.
func (in settings) track(rule field.Field, name string, matches bool) bool {
	if name != "" {
		rule.Path += fmt.Sprintf(" (%.100q)", name)
	}
	note := rule.Remark("matches no server of this file, and has no effect")
	in.matched[note] = in.matched[note] || matches
	return matches
}

// maxRuleBytes is far above any name, and bounds the work of toolGlobs.
const maxRuleBytes = 1 << 10

// toolGlobs returns globs that match exactly the names for which a rule's pattern
// matches one of the prefixes followed by the name.
func (in settings) toolGlobs(rule field.Field, pattern string, prefixes ...string) []string {
	if len(pattern) > maxRuleBytes {
		in.Fail(rule, "is longer than %d bytes", maxRuleBytes)
		return nil
	}
	var globs []string
	for i := range len(pattern) {
		// A prefix either ends just before pattern[i], or inside a star there.
		head := []string{pattern[:i]}
		if pattern[i] == '*' {
			head[0] += "*"
		}
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return glob.Match(head, prefix) }) {
			globs = append(globs, pattern[i:])
		}
	}
	return globs
}

const conditionDropped = "has a condition that toolberth cannot test, so it applies to every call"
