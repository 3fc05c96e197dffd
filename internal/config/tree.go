package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const (
	maxDepth = 256
	tooDeep  = "values are nested more than 256 levels deep"
)

type kind int

const (
	null kind = iota
	scalar
	list
	object
)

// node is a value of any syntax. A scalar keeps its text as written, so that
// 1.10 and 0755 reach a child unchanged. A nil node is an absent one.
type node struct {
	kind    kind
	line    int
	text    string
	items   []*node
	members []member
	// byKey is made by the first get: every entry looks into the top object.
	byKey map[string]*node
}

type member struct {
	key   string
	line  int
	value *node
}

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

// get follows a path of keys, however each is spelt. Of two equal keys the last
// counts, as it does in JavaScript, in which most clients are written.
func (n *node) get(path ...string) *node {
	for _, key := range path {
		if !n.is(object) {
			return nil
		}
		if n.byKey == nil {
			n.byKey = make(map[string]*node, len(n.members))
			for _, m := range n.members {
				n.byKey[fold(m.key)] = m.value
			}
		}
		n = n.byKey[fold(key)]
	}
	return n
}

// at follows a dotted path, which editors also write as one key.
func (n *node) at(path string) *node {
	if flat := n.get(path); flat != nil {
		return flat
	}
	return n.get(strings.Split(path, ".")...)
}

// scalars returns the text of a list's scalars, or of a lone scalar.
func (n *node) scalars() []string {
	var texts []string
	switch {
	case n.is(scalar):
		texts = append(texts, strings.TrimSpace(n.text))
	case n.is(list):
		for _, item := range n.items {
			if item.is(scalar) {
				texts = append(texts, strings.TrimSpace(item.text))
			}
		}
	}
	return texts
}

// distinct returns an object's members sorted by key, each key once and trimmed,
// with a note for every member that a later one replaces.
func (n *node) distinct(sameAs func(string) string) ([]member, []Note) {
	if !n.is(object) {
		return nil, nil
	}
	var members []member
	var notes []Note
	seen := make(map[string]int, len(n.members))
	for _, m := range n.members {
		m.key = strings.TrimSpace(m.key)
		if i, ok := seen[sameAs(m.key)]; ok {
			notes = append(notes, Note{m.line, fmt.Sprintf("%s is defined twice; this one replaces the one on line %d", quoteKey(m.key), members[i].line)})
			members[i] = m
			continue
		}
		seen[sameAs(m.key)] = len(members)
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	return members, notes
}

func exact(key string) string { return key }

// fold makes includeTools, include_tools and "Include Tools" one key.
func fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(strings.TrimSpace(key)))
}

// quoteKey cuts a key where a value may have run into it, as in "TOKEN=abc".
func quoteKey(key string) string {
	if i := strings.IndexAny(key, "=:"); i >= 0 {
		key = key[:i+1] + hidden
	}
	return fmt.Sprintf("%.100q", key)
}

type syntax int

const (
	jsonSyntax syntax = iota
	tomlSyntax
	yamlSyntax
)

var (
	jsonStart = lazyregexp.New(`^\s*[{/]`)
	tomlStart = lazyregexp.New(`^(?:\s|#.*\n)*(?:\[|[\w."-]+[ \t]*=)`)
)

func syntaxOf(ext string, text []byte) syntax {
	switch strings.ToLower(ext) {
	case ".json", ".jsonc":
		return jsonSyntax
	case ".toml":
		return tomlSyntax
	case ".yaml", ".yml":
		return yamlSyntax
	}
	switch {
	case jsonStart.Match(text):
		return jsonSyntax
	case tomlStart.Match(text):
		return tomlSyntax
	}
	return yamlSyntax
}

var errEmpty = errors.New(`the file is empty; to have no servers, write {"mcpServers": {}}`)

func parseTree(ext string, data []byte) (*node, syntax, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, 0, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, 0, errEmpty
	}
	var top *node
	s := syntaxOf(ext, text)
	switch s {
	case jsonSyntax:
		top, err = parseJSON(text)
	case tomlSyntax:
		top, err = parseTOML(text)
	case yamlSyntax:
		top, err = parseYAML(text)
	}
	if syntaxErr, ok := errors.AsType[*syntaxError](err); ok {
		syntaxErr.explain(text, s)
	}
	return top, s, err
}

// span is a kind of string or comment, inside which brackets mean nothing.
type span struct {
	open, end string
	escapes   bool
}

// checkNesting runs before the JSON and TOML parsers, which recurse without a
// limit: a few megabytes of "[" would overflow the stack and end the process.
func checkNesting(text []byte, spans []span) error {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '[', '{':
			if depth++; depth > maxDepth {
				return errorAt(text, i, tooDeep)
			}
		case ']', '}':
			depth = max(depth-1, 0)
		case '"', '\'', '/', '#':
			i = skipSpan(text, i, spans)
		}
	}
	return nil
}

// skipSpan returns the offset of the last byte of the span that starts at i.
func skipSpan(text []byte, i int, spans []span) int {
	for _, s := range spans {
		if !bytes.HasPrefix(text[i:], []byte(s.open)) {
			continue
		}
		for i += len(s.open); i < len(text) && !bytes.HasPrefix(text[i:], []byte(s.end)); i++ {
			if s.escapes && text[i] == '\\' {
				i++
			}
		}
		i += len(s.end) - 1
		// A TOML string in triple quotes may end with up to five.
		for len(s.end) == 3 && i+1 < len(text) && text[i+1] == s.end[0] {
			i++
		}
		break
	}
	return i
}
