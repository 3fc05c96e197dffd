package tree

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// Decode returns data as UTF-8 with no byte-order mark.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("decoding the text: %w", err)
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return nil, errorAt(text, i, "this is not UTF-8 text; save the file as UTF-8")
		}
		i += size
	}
	return text, nil
}

// syntaxError places a problem in the text. A column of zero is unknown.
type syntaxError struct {
	line, column int
	problem      string
}

func (e *syntaxError) Error() string {
	if e.column == 0 {
		return fmt.Sprintf("line %d: %s", e.line, e.problem)
	}
	return fmt.Sprintf("line %d, column %d: %s", e.line, e.column, e.problem)
}

// taggedItem is an unquoted "!" in brackets, which YAML reads as a tag that takes in a closing "]".
var taggedItem = lazyregexp.New(`^(?:[^"'#]|"[^"]*"|'[^']*')*[\[{,:]\s*!`)

// explain names a cause that is hard to see, if the line or the one before has one.
func (e *syntaxError) explain(text []byte, s Syntax) {
	lines := strings.SplitN(string(text), "\n", e.line+1)
	for i := min(e.line, len(lines)) - 1; i >= max(e.line-2, 0); i-- {
		cause := ""
		switch line := strings.TrimSuffix(lines[i], "\r"); {
		case strings.HasPrefix(line, "```"):
			cause = "a Markdown code fence; remove it"
		case HasInvisible(line):
			cause = "a no-break or zero-width space; type it again"
		case s == YAML && strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			cause = "a tab; indent YAML with spaces"
		case s == YAML && strings.Contains(line, "*") && strings.Contains(e.problem, "expected alphabetic"): // of an alias
			cause = `a value that starts with "*"; put it in quotes`
		case s == YAML && strings.Contains(e.problem, "expected ',' or") && taggedItem.MatchString(line):
			cause = `a value that starts with "!"; put it in quotes`
		case s == TOML && strings.Contains(line, "\r"):
			cause = "a carriage return alone; end lines with LF or CRLF"
		default:
			continue
		}
		e.problem += fmt.Sprintf(" (line %d has %s)", i+1, cause)
		return
	}
}

// invisible has the characters that text copied from a web page brings along.
const invisible = "\u00a0\u202f\u200b\u2060\ufeff"

var visible = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u200b", "", "\u2060", "", "\ufeff", "")

// HasInvisible reports whether text has a no-break or zero-width space.
func HasInvisible(text string) bool { return strings.ContainsAny(text, invisible) }

// Visible returns text with no-break spaces as plain ones, and no zero-width spaces.
func Visible(text string) string { return visible.Replace(text) }

func errorAt(text []byte, offset int, problem string) error {
	before := text[:min(offset, len(text))]
	column := utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:]) + 1
	return &syntaxError{bytes.Count(before, []byte("\n")) + 1, column, problem}
}

// lineIndex holds the offset at which each line starts.
type lineIndex []int

func indexLines(text []byte) lineIndex {
	starts := lineIndex{0}
	for i, c := range text {
		if c == '\n' {
			starts = append(starts, i+1)
		}
	}
	return starts
}

func (x lineIndex) lineAt(offset int) int {
	line, _ := slices.BinarySearch(x, offset+1)
	return line
}
