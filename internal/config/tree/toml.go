package tree

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

var tomlSpans = []span{{`"""`, `"""`, true}, {`'''`, `'''`, false}, {`"`, `"`, true}, {`'`, `'`, false}, {"#", "\n", false}}

// tomlReader builds the tree from the library's parser. Its decoder keeps neither
// line numbers nor numbers as written, and takes quadratic time over many keys.
type tomlReader struct {
	text   []byte
	lines  lineIndex
	tables map[tomlKey]*Node
	// defined has the nodes that were given a value or a header of their own.
	defined map[*Node]bool
	err     error
}

type tomlKey struct {
	parent *Node
	name   string
}

func parseTOML(text []byte) (*Node, error) {
	if err := checkNesting(text, tomlSpans); err != nil {
		return nil, err
	}
	r := tomlReader{text: text, lines: indexLines(text), tables: map[tomlKey]*Node{}, defined: map[*Node]bool{}}
	top := &Node{Kind: Object, Line: 1}
	table, depth := top, 1
	var p unstable.Parser
	for p.Reset(text); r.err == nil && p.NextExpression(); {
		expr := p.Expression()
		if expr.Kind == unstable.KeyValue {
			r.assign(table, depth, expr)
			continue
		}
		table, depth = r.define(top, 1, expr)
		if expr.Kind == unstable.ArrayTable {
			item := &Node{Kind: Object, Line: table.Line}
			table.Kind, table.Items = List, append(table.Items, item)
			table = item
		}
	}
	if p.Error() != nil {
		return nil, tomlError(text, p.Error())
	}
	return top, r.err
}

func tomlError(text []byte, err error) error {
	problem := err.Error()
	// What follows a colon or a quote may be the text that could not be read.
	if i := strings.IndexAny(problem, `:"`); i > 0 {
		problem = strings.TrimSpace(problem[:i])
	}
	if strings.Contains(problem, "escape") {
		problem += "; put a path with backslashes in single quotes"
	}
	offset := len(text)
	if parserErr, ok := errors.AsType[*unstable.ParserError](err); ok && cap(parserErr.Highlight) > 0 {
		// The highlight is a slice of text, so their capacities give its place.
		offset = max(cap(text)-cap(parserErr.Highlight), 0)
	}
	return errorAt(text, offset, problem)
}

// define returns the node that expr's dotted key names, making what is missing.
func (r *tomlReader) define(n *Node, depth int, expr *unstable.Node) (*Node, int) {
	offset := 0
	for keys := expr.Key(); keys.Next(); depth++ {
		offset = int(keys.Node().Raw.Offset)
		if len(n.Items) > 0 {
			n = n.Items[len(n.Items)-1]
		}
		if depth > maxDepth {
			return r.fail(offset, tooDeep), depth
		}
		if !n.Is(Object) {
			return r.fail(offset, "this key lies under one that is not a table"), depth
		}
		key := tomlKey{n, string(keys.Node().Data)}
		if r.tables[key] == nil {
			child := &Node{Kind: Object, Line: r.lines.lineAt(offset)}
			r.tables[key] = child
			n.Members = append(n.Members, Member{Key: key.name, Line: child.Line, Value: child})
		}
		n = r.tables[key]
	}
	// A header may follow those of its own subtables, and [[a]] may follow [[a]].
	if r.defined[n] || expr.Kind != unstable.Table && len(n.Members) > 0 || expr.Kind != unstable.ArrayTable && n.Is(List) {
		return r.fail(offset, fmt.Sprintf("this key is defined twice, first on line %d", n.Line)), depth
	}
	r.defined[n] = expr.Kind != unstable.ArrayTable
	return n, depth
}

// fail keeps the first error, and returns a node outside the tree to go on with.
func (r *tomlReader) fail(offset int, problem string) *Node {
	if r.err == nil {
		r.err = errorAt(r.text, offset, problem)
	}
	return &Node{}
}

func (r *tomlReader) assign(table *Node, depth int, keyValue *unstable.Node) {
	n, depth := r.define(table, depth, keyValue)
	r.fill(n, depth, keyValue.Value())
}

func (r *tomlReader) fill(n *Node, depth int, value *unstable.Node) {
	switch value.Kind {
	case unstable.InlineTable:
		for children := value.Children(); children.Next(); {
			r.assign(n, depth, children.Node())
		}
	case unstable.Array:
		n.Kind = List
		for children := value.Children(); children.Next(); {
			item := &Node{Kind: Object, Line: n.Line}
			r.fill(item, depth+1, children.Node())
			n.Items = append(n.Items, item)
		}
	case unstable.Integer, unstable.Float:
		n.Kind, n.Text = Scalar, strings.ReplaceAll(string(value.Data), "_", "")
	default:
		n.Kind, n.Text = Scalar, string(value.Data)
	}
}
