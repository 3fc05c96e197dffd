package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// A rule is a restriction that lies outside the entries, and names servers or tools as its
// client does. Each client's file in this package turns its rules into the entry's view.

// setting returns a value from outside the entry, by its dotted path.
func (e *entry) setting(path string) field { return settingOf(e.doc.top, path) }

func settingOf(top *node, path string) field {
	if n := top.at(path); !n.is(null) {
		return field{n, path}
	}
	return field{path: path}
}

// rules returns the items of a list of rules. One that cannot be read is a fault.
func (e *entry) rules(list field) []field {
	if list.is(scalar) && strings.ContainsAny(list.text, ",;") {
		e.fail(list, `must be a list, such as ["a", "b"]`)
	}
	rules := e.items(list)
	for i, rule := range rules {
		rules[i] = rule.with(strings.TrimSpace(visible.Replace(rule.text)))
	}
	return rules
}

// ruleObjects returns the items of a list of rules that are objects.
func (e *entry) ruleObjects(f field) []field {
	if !f.is(list) {
		if f.set() {
			e.fail(f, "must be a list")
		}
		return nil
	}
	var rules []field
	for i, n := range f.items {
		if rule := (field{n, fmt.Sprintf("%s[%d]", f.path, i)}); rule.is(object) {
			rules = append(rules, rule)
		} else {
			e.fail(rule, "must be an object")
		}
	}
	return rules
}

// track records whether a rule matches this entry, and returns that. The name is
// what a note may quote, and is empty if the rule could hold a secret.
func (e *entry) track(rule field, name string, matches bool) bool {
	if name != "" {
		rule.path += fmt.Sprintf(" (%.100q)", name)
	}
	note := rule.remark("matches no server of this file, and has no effect")
	e.doc.ruleMatched[note] = e.doc.ruleMatched[note] || matches
	return matches
}

func (d *document) noteIdleRules() {
	for note, matched := range d.ruleMatched {
		if !matched {
			d.notes = append(d.notes, note)
		}
	}
}

func (e *entry) disableBy(f field) {
	e.spec.Disabled = true
	e.note(f, "disables this server")
}

func (e *entry) hide(globs ...string) {
	e.spec.View.Exclude = append(e.spec.View.Exclude, globs...)
}

// narrow keeps on offer only what also matches one of the globs. Where neither
// of two globs covers the other, what they share is dropped.
func (e *entry) narrow(by field, globs []string) {
	view := &e.spec.View
	if slices.Contains(globs, "*") {
		return
	}
	if len(globs) == 0 {
		e.note(by, "allows no tool of this server")
	}
	kept := []string{}
	if view.Include == nil {
		kept = append(kept, globs...)
	}
	for _, old := range view.Include {
		for _, added := range globs {
			if covers(added, old) {
				kept = append(kept, old)
			} else if covers(old, added) {
				kept = append(kept, glob.Strict(added))
			}
		}
	}
	view.Include = kept
}

// covers reports whether wide matches every name that the other glob does.
func covers(wide, other string) bool {
	return wide == other || !strings.Contains(wide, "?") && glob.Match([]string{wide}, glob.Strict(other))
}

// verdict is a rule as it applies to one server.
type verdict struct {
	rule  field
	globs []string
	allow bool
}

// applyInOrder applies rules of which the last that matches a tool decides.
func (e *entry) applyInOrder(verdicts []verdict) {
	allowed, denied := []string{"*"}, []string(nil)
	var closedBy field
	for _, v := range verdicts {
		switch {
		case v.allow:
			allowed = append(allowed, v.globs...)
			for _, wide := range v.globs {
				denied = slices.DeleteFunc(denied, func(other string) bool { return covers(wide, other) })
				if glob.Match(denied, glob.Strict(wide)) {
					e.note(v.rule, "does not bring back tools that another rule turns off; use includeTools")
				}
			}
		case slices.Contains(v.globs, "*"):
			allowed, denied, closedBy = nil, nil, v.rule
		default:
			denied = append(denied, v.globs...)
		}
	}
	e.hide(denied...)
	e.narrow(closedBy, allowed)
}

var notInToolName = lazyregexp.New(`[^A-Za-z0-9_-]`)

// sanitized returns a name as most clients give it to a model.
func sanitized(name string) string { return notInToolName.ReplaceAllString(name, "_") }

// loose makes globs over sanitized names match the names that a server gives. Only
// newer workers can own such a server, so it is for clients that do rewrite names.
func loose(globs []string) []string {
	for i, pattern := range globs {
		globs[i] = strings.ReplaceAll(pattern, "_", `\_`)
	}
	return globs
}

// strict undoes loose.
func strict(globs []string) []string {
	for i, pattern := range globs {
		globs[i] = glob.Strict(pattern)
	}
	return globs
}

// maxRuleBytes is far above any name, and bounds the work of toolGlobs.
const maxRuleBytes = 1 << 10

// toolGlobs returns globs that match exactly the names for which a rule's pattern
// matches one of the prefixes followed by the name.
func (e *entry) toolGlobs(rule field, pattern string, prefixes ...string) []string {
	if len(pattern) > maxRuleBytes {
		e.fail(rule, "is longer than %d bytes", maxRuleBytes)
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

// matchesText matches a URL or a command line, in whose pattern only "*" is special.
func matchesText(pattern, text string) bool {
	return glob.Match([]string{strings.NewReplacer(`\`, `\\`, "?", `\?`).Replace(pattern)}, text)
}

const conditionDropped = "has a condition that toolberth cannot test, so it applies to every call"
