package config

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// field is a value with the path by which messages name it. Its node is nil when
// the key is absent or null.
type field struct {
	*node
	path string
}

func (f field) set() bool { return f.node != nil }

// fields is an object being read. Whatever has not been taken at the end was
// ignored, and is reported.
type fields struct {
	e      *entry
	prefix string
	left   map[string]member
	// known has every key asked for, from which suggestions are made.
	known []string
}

func (e *entry) fieldsOf(f field) *fields {
	fs := &fields{e: e, left: map[string]member{}}
	if f.path != "" {
		fs.prefix = f.path + "."
	}
	for _, m := range e.members(f, fold) {
		fs.left[fold(m.key)] = m
	}
	return fs
}

// addMissing adds the members whose keys are not there yet.
func (fs *fields) addMissing(members []member) {
	for _, m := range members {
		if _, ok := fs.left[fold(m.key)]; !ok {
			fs.left[fold(m.key)] = m
		}
	}
}

// take returns the value of the first of the keys that has one. An empty string
// is no value: forms that write configs leave them behind.
func (fs *fields) take(keys ...string) field {
	fs.known = append(fs.known, keys...)
	taken := field{path: fs.prefix + keys[0]}
	for _, key := range keys {
		m, ok := fs.left[fold(key)]
		delete(fs.left, fold(key))
		switch {
		case !ok:
		case m.value.is(null) || m.value.is(scalar) && strings.TrimSpace(m.value.text) == "":
			if hasKey(restrictingKeys, key) {
				fs.e.note(field{m.value, fs.prefix + key}, "has no value, so it restricts nothing")
			}
		case taken.set():
			fs.e.note(field{m.value, fs.prefix + key}, "is ignored, since %s is set", taken.path)
		default:
			taken = field{m.value, fs.prefix + key}
		}
	}
	return taken
}

// restrictingKeys are those whose loss would offer more than was meant.
var restrictingKeys = []string{"disabled", "enabled", "includeTools", "excludeTools", "enabled_tools", "disabledTools", "allowedTools", "available_tools", "disallowedTools", "deniedTools", "blockedTools", "sandboxEnabled", "sandbox", "sharing", "credentials", "personalKeys", "drift", "placement", "rules"}

// finish reports the keys that nothing took.
func (fs *fields) finish() {
	for _, m := range fs.left {
		if isRemark(m.key) {
			continue
		}
		f := field{&node{line: m.line}, fs.prefix + quoteKey(m.key)}
		switch near := nearest(m.key, fs.known); {
		case near == "":
			fs.e.note(f, "is ignored")
		case hasKey(restrictingKeys, near) && fold(m.key) != "roles": // a word of its own, and no slip of "rules"
			fs.e.fail(f, "is not a known key; did you mean %q?", near)
		default:
			fs.e.note(f, "is ignored; did you mean %q?", near)
		}
	}
}

func hasKey(keys []string, key string) bool {
	key = fold(key)
	return slices.ContainsFunc(keys, func(k string) bool { return fold(k) == key })
}

// nearest returns the known key that key is a slip of, or "" if there is none or
// key is itself known.
func nearest(key string, known []string) string {
	key = fold(key)
	best, bestDistance := "", 2
	if len(key) > 7 {
		bestDistance = 3
	}
	for _, candidate := range known {
		folded := fold(candidate)
		if folded == key {
			return ""
		}
		if gap := utf8.RuneCountInString(key) - len(folded); max(gap, -gap) >= bestDistance {
			continue
		}
		if d := editDistance([]rune(key), []rune(folded)); d < bestDistance {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b []rune) int {
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			change := last[j]
			if a[i] != b[j] {
				change++
			}
			row[j+1] = min(change, last[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[len(b)]
}
