package config

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

var tomlSpans = []span{{`"""`, `"""`, true}, {`'''`, `'''`, false}, {`"`, `"`, true}, {`'`, `'`, false}, {"#", "\n", false}}

// tomlReader builds the tree from the library's parser, since its decoder keeps
// neither line numbers nor numbers as they were written.
type tomlReader struct {
	lines  lineIndex
	tables map[tomlKey]*node
	// deepAt is the offset of a key that lies too deep, or zero.
	deepAt int
}

type tomlKey struct {
	parent *node
	name   string
}

func parseTOML(text []byte) (*node, error) {
	if err := checkNesting(text, tomlSpans); err != nil {
		return nil, err
	}
	r := tomlReader{lines: indexLines(text), tables: map[tomlKey]*node{}}
	top := &node{kind: object, line: 1}
	table, depth := top, 1
	var p unstable.Parser
	for p.Reset(text); r.deepAt == 0 && p.NextExpression(); {
		expr := p.Expression()
		if expr.Kind == unstable.KeyValue {
			r.assign(table, depth, expr)
			continue
		}
		table, depth = r.walk(top, 1, expr)
		if expr.Kind == unstable.ArrayTable {
			item := &node{kind: object, line: table.line}
			table.kind, table.items = list, append(table.items, item)
			table = item
		}
	}
	if r.deepAt != 0 {
		return nil, errorAt(text, r.deepAt, tooDeep)
	}
	// The decoder finds what the parser found, and keys defined twice besides.
	if err := toml.Unmarshal(text, new(map[string]any)); err != nil {
		return nil, tomlError(err)
	}
	return top, nil
}

func tomlError(err error) error {
	problem := strings.TrimPrefix(err.Error(), "toml: ")
	// What follows a colon or a quote may be the text that could not be read.
	if i := strings.IndexAny(problem, `:"`); i > 0 {
		problem = strings.TrimSpace(problem[:i])
	}
	if strings.Contains(problem, "escape") {
		problem += "; put a path with backslashes in single quotes"
	}
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := decodeErr.Position()
		return &syntaxError{line, column, problem}
	}
	return errors.New(problem)
}

// walk returns the node that expr's dotted key names, making what is missing.
func (r *tomlReader) walk(n *node, depth int, expr *unstable.Node) (*node, int) {
	for keys := expr.Key(); keys.Next(); depth++ {
		offset := int(keys.Node().Raw.Offset)
		if depth > maxDepth {
			r.deepAt = offset
			return &node{}, depth
		}
		if len(n.items) > 0 {
			n = n.items[len(n.items)-1]
		}
		key := tomlKey{n, string(keys.Node().Data)}
		if r.tables[key] == nil {
			child := &node{kind: object, line: r.lines.lineAt(offset)}
			r.tables[key] = child
			n.members = append(n.members, member{key.name, child.line, child})
		}
		n = r.tables[key]
	}
	return n, depth
}

func (r *tomlReader) assign(table *node, depth int, keyValue *unstable.Node) {
	n, depth := r.walk(table, depth, keyValue)
	r.fill(n, depth, keyValue.Value())
}

func (r *tomlReader) fill(n *node, depth int, value *unstable.Node) {
	switch value.Kind {
	case unstable.InlineTable:
		for children := value.Children(); children.Next(); {
			r.assign(n, depth, children.Node())
		}
	case unstable.Array:
		n.kind = list
		for children := value.Children(); children.Next(); {
			item := &node{kind: object, line: n.line}
			r.fill(item, depth+1, children.Node())
			n.items = append(n.items, item)
		}
	case unstable.Integer, unstable.Float:
		n.kind, n.text = scalar, strings.ReplaceAll(string(value.Data), "_", "")
	default:
		n.kind, n.text = scalar, string(value.Data)
	}
}
