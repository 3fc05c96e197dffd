package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// yamlReader turns YAML nodes into the tree. Aliases are copied out and charged
// to a budget, so that nothing later can be made to walk a bomb.
type yamlReader struct {
	text       []byte
	lines      []string // of text, once they are needed
	aliasBytes int
}

// yamlNodeCost is charged for each copied value, on top of its text.
const yamlNodeCost = 64

const maxAliasBytes = 16 << 20

const noTags = `YAML tags are not supported; put a value that starts with "!" in quotes`

func parseYAML(text []byte) (*Node, error) {
	var top *Node
	r := yamlReader{text: text}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		switch {
		case errors.Is(err, io.EOF) && top == nil:
			return nil, ErrEmpty
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, yamlError(err)
		}
		n, err := r.convert(doc.Content[0], 1, false)
		switch {
		case err != nil:
			return nil, err
		case n.Is(Null):
		case top != nil:
			return nil, yamlErrorAt(&doc, "a second YAML document starts here; put all servers in one")
		default:
			top = n
		}
	}
}

// countedFromZero matches the problems of the library's parser, whose lines start at 0. Those of its scanner start at 1.
var countedFromZero = lazyregexp.New(`^(did not find expected (',' or '[\]}]'|'-' indicator|key|node content|<.*>)|` +
	`found (undefined tag handle|duplicate %\w+ directive|incompatible YAML document))$`)

func yamlError(err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	// The "anchor" may well be a password that starts with a star.
	if before, _, ok := strings.Cut(problem, "unknown anchor"); ok {
		return errors.New(before + `an alias names no anchor; put a value that starts with "*" in quotes`)
	}
	if strings.HasPrefix(problem, "control characters") {
		return errors.New(problem)
	}
	// The parser gives no column, and leaves out the number of the first line.
	line := 1
	if n, _ := fmt.Sscanf(problem, "line %d:", &line); n == 1 {
		_, problem, _ = strings.Cut(problem, ": ")
		if countedFromZero.MatchString(problem) {
			line++
		}
	}
	return &syntaxError{line: line, problem: problem}
}

func yamlErrorAt(y *yaml.Node, problem string) error {
	return &syntaxError{y.Line, y.Column, problem}
}

func (r *yamlReader) convert(y *yaml.Node, depth int, aliased bool) (*Node, error) {
	if aliased {
		r.aliasBytes += yamlNodeCost + len(y.Value)
	}
	switch {
	case r.aliasBytes > maxAliasBytes:
		return nil, yamlErrorAt(y, "aliases expand to more than 16 MiB")
	case y.Kind == yaml.AliasNode:
		return r.convert(y.Alias, depth, true)
	case y.Kind != yaml.ScalarNode && depth > maxDepth:
		return nil, yamlErrorAt(y, tooDeep)
	case !strings.HasPrefix(y.ShortTag(), "!!"):
		return nil, yamlErrorAt(y, noTags)
	case y.Kind == yaml.ScalarNode:
		return yamlScalar(y), nil
	}
	n := &Node{Kind: List, Line: y.Line}
	for i, child := range y.Content {
		if y.Kind == yaml.MappingNode && i%2 == 1 && Fold(y.Content[i-1].Value) == "when" && r.startsWithTag(child) {
			return nil, yamlErrorAt(child, noTags)
		}
		item, err := r.convert(child, depth+1, aliased)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	if y.Kind == yaml.MappingNode {
		return yamlMapping(y, n.Items), nil
	}
	return n, nil
}

// startsWithTag looks at the text, since the parser drops a lone "!" without a trace. In a
// rule's condition that would turn the meaning round.
func (r *yamlReader) startsWithTag(y *yaml.Node) bool {
	if r.lines == nil {
		breaks := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")
		r.lines = strings.Split(breaks.Replace(string(r.text)), "\n")
	}
	line := []rune(r.lines[min(y.Line, len(r.lines))-1])
	return y.Column <= len(line) && line[y.Column-1] == '!'
}

func yamlScalar(y *yaml.Node) *Node {
	n := &Node{Kind: Scalar, Line: y.Line, Text: y.Value}
	switch y.ShortTag() {
	case "!!null":
		n.Kind = Null
	case "!!bool":
		n.Text = strings.ToLower(n.Text)
	}
	return n
}

// yamlMapping pairs up keys and values, and fills in what "<<" merges.
func yamlMapping(y *yaml.Node, pairs []*Node) *Node {
	n := &Node{Kind: Object, Line: y.Line}
	var merged []*Node
	has := map[string]bool{}
	for i := 0; i+1 < len(pairs); i += 2 {
		key, value := pairs[i], pairs[i+1]
		if y.Content[i].ShortTag() == "!!merge" {
			merged = append(append(merged, value), value.Items...)
			continue
		}
		has[key.Text] = true
		n.Members = append(n.Members, Member{Key: key.Text, Line: key.Line, Value: value})
	}
	for _, from := range merged {
		for _, m := range slices.Backward(from.Members) {
			if !has[m.Key] {
				has[m.Key] = true
				n.Members = append(n.Members, m)
			}
		}
	}
	return n
}
