package tree

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tailscale/hujson"
)

var jsonSpans = []span{{`"`, `"`, true}, {"//", "\n", false}, {"/*", "*/", false}}

func parseJSON(text []byte) (*Node, error) {
	if err := checkNesting(text, jsonSpans); err != nil {
		return nil, err
	}
	lines := indexLines(text)
	// The parser wants a line comment to be ended, even at the end of the file.
	value, err := hujson.Parse(append(text[:len(text):len(text)], '\n'))
	if err != nil {
		return nil, jsonError(text, lines, err)
	}
	return fromJSON(value, lines), nil
}

// jsonError rewords the parser's error, which quotes a bad literal in full.
func jsonError(text []byte, lines lineIndex, err error) error {
	offset := len(text)
	var line, column int
	if n, _ := fmt.Sscanf(err.Error(), "hujson: line %d, column %d:", &line, &column); n == 2 && line <= len(lines) {
		offset = lines[line-1] + column - 1
	}
	problem := errors.Unwrap(err).Error()
	literal, isLiteral := strings.CutPrefix(problem, "invalid literal: ")
	switch {
	case isLiteral && strings.HasPrefix(literal, `"`):
		problem = `this string is not valid JSON; close it on the same line, and write each backslash as \\`
	case isLiteral:
		problem = `this is not a JSON value; put text in straight double quotes (")`
	case errors.Is(err, io.ErrUnexpectedEOF):
		problem = "the file ends too early; a bracket, a quote or a comment is not closed"
	}
	return errorAt(text, offset, problem)
}

func fromJSON(value hujson.Value, lines lineIndex) *Node {
	n := &Node{Line: lines.lineAt(value.StartOffset)}
	switch v := value.Value.(type) {
	case *hujson.Object:
		n.Kind = Object
		for _, m := range v.Members {
			key := fromJSON(m.Name, lines)
			n.Members = append(n.Members, Member{Key: key.Text, Line: key.Line, Value: fromJSON(m.Value, lines)})
		}
	case *hujson.Array:
		n.Kind = List
		for _, item := range v.Elements {
			n.Items = append(n.Items, fromJSON(item, lines))
		}
	case hujson.Literal:
		if v.Kind() != 'n' {
			n.Kind, n.Text = Scalar, v.String()
		}
	}
	return n
}
