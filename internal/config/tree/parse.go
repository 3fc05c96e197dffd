package tree

import (
	"bytes"
	"errors"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const (
	maxDepth = 256
	tooDeep  = "values are nested more than 256 levels deep"
)

// Syntax is the language of a file.
type Syntax int

// The syntaxes. JSON may have comments and trailing commas.
const (
	JSON Syntax = iota
	TOML
	YAML
)

var (
	jsonStart = lazyregexp.New(`^\s*[{/]`)
	tomlStart = lazyregexp.New(`^(?:\s|#.*\n)*(?:\[|[\w."-]+[ \t]*=)`)
)

func syntaxOf(ext string, text []byte) Syntax {
	switch strings.ToLower(ext) {
	case ".json", ".jsonc":
		return JSON
	case ".toml":
		return TOML
	case ".yaml", ".yml":
		return YAML
	}
	switch {
	case jsonStart.Match(text):
		return JSON
	case tomlStart.Match(text):
		return TOML
	}
	return YAML
}

// ErrEmpty is the error of a file with nothing in it.
var ErrEmpty = errors.New(`the file is empty; to have no servers, write {"mcpServers": {}}`)

// Parse reads a file in the syntax of its extension, or else in the one that its start shows.
func Parse(ext string, data []byte) (*Node, Syntax, error) {
	text, err := Decode(data)
	if err != nil {
		return nil, 0, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, 0, ErrEmpty
	}
	var top *Node
	s := syntaxOf(ext, text)
	switch s {
	case JSON:
		top, err = parseJSON(text)
	case TOML:
		top, err = parseTOML(text)
	case YAML:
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
