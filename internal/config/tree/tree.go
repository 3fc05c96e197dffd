// Package tree parses JSON, TOML and YAML into one kind of tree, in which every value
// has its line. Its errors quote no value: any may be a secret.
package tree

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is what a [Node] holds.
type Kind int

// The kinds. Text, numbers and booleans are all scalars.
const (
	Null Kind = iota
	Scalar
	List
	Object
)

// Node is a value of any syntax. A scalar keeps its text as written, so that
// 1.10 and 0755 reach a child unchanged. A nil node is an absent one.
type Node struct {
	Kind    Kind
	Line    int
	Text    string
	Items   []*Node
	Members []Member
	// byKey is made by the first Get: every entry looks into the top object.
	byKey map[string]*Node
}

// Member is a key of an object, with the key's line and its value.
type Member struct {
	Key   string
	Line  int
	Value *Node
}

// Is reports whether the node is there and is of that kind.
func (n *Node) Is(k Kind) bool { return n != nil && n.Kind == k }

// Get follows a path of keys, however each is spelt. Of two equal keys the last
// counts, as it does in JavaScript, in which most clients are written.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		if !n.Is(Object) {
			return nil
		}
		if n.byKey == nil {
			n.byKey = make(map[string]*Node, len(n.Members))
			for _, m := range n.Members {
				n.byKey[Fold(m.Key)] = m.Value
			}
		}
		n = n.byKey[Fold(key)]
	}
	return n
}

// At follows a dotted path, which editors also write as one key.
func (n *Node) At(path string) *Node {
	if flat := n.Get(path); flat != nil {
		return flat
	}
	return n.Get(strings.Split(path, ".")...)
}

// Scalars returns the text of a list's scalars, or of a lone scalar.
func (n *Node) Scalars() []string {
	var texts []string
	switch {
	case n.Is(Scalar):
		texts = append(texts, strings.TrimSpace(n.Text))
	case n.Is(List):
		for _, item := range n.Items {
			if item.Is(Scalar) {
				texts = append(texts, strings.TrimSpace(item.Text))
			}
		}
	}
	return texts
}

// Distinct returns an object's members sorted by key, each key once and trimmed,
// with a note for every member that a later one replaces.
func (n *Node) Distinct(sameAs func(string) string) ([]Member, []Note) {
	if !n.Is(Object) {
		return nil, nil
	}
	var members []Member
	var notes []Note
	seen := make(map[string]int, len(n.Members))
	for _, m := range n.Members {
		m.Key = strings.TrimSpace(m.Key)
		if i, ok := seen[sameAs(m.Key)]; ok {
			notes = append(notes, Note{Line: m.Line, Text: fmt.Sprintf("%s is defined twice; this one replaces the one on line %d", QuoteKey(m.Key), members[i].Line)})
			members[i] = m
			continue
		}
		seen[sameAs(m.Key)] = len(members)
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Key, b.Key) })
	return members, notes
}

// Plain returns a value for encoding as JSON. Scalars become strings, which read the same.
func (n *Node) Plain() any {
	switch {
	case n.Is(Scalar):
		return n.Text
	case n.Is(List):
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Plain()
		}
		return items
	case n.Is(Object):
		members := make(map[string]any, len(n.Members))
		for _, m := range n.Members {
			members[m.Key] = m.Value.Plain()
		}
		return members
	}
	return nil
}

// Truth returns the value of a boolean in any usual spelling, and whether n is one.
func Truth(n *Node) (value, ok bool) {
	if !n.Is(Scalar) {
		return false, false
	}
	switch strings.ToLower(strings.TrimSpace(n.Text)) {
	case "true", "yes", "on", "1":
		return true, true
	case "false", "no", "off", "0":
		return false, true
	}
	return false, false
}

// IsOn reports whether a setting is there and is neither false nor empty.
func IsOn(n *Node) bool {
	if value, ok := Truth(n); ok {
		return value
	}
	return n.Is(Object) || n.Is(List) || n.Is(Scalar) && n.Text != ""
}
