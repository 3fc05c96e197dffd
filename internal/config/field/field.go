// Package field reads typed values from a config file's tree, and collects what is wrong
// with them. It expands no placeholder.
package field

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/tree"
)

// Field is a value with the path by which messages name it. Its node is nil when
// the key is absent or null.
type Field struct {
	*tree.Node
	Path string
}

// At returns the field that has n, and that messages call path.
func At(n *tree.Node, path string) Field { return Field{n, path} }

// Setting returns a value from outside the entries, by its dotted path.
func Setting(top *tree.Node, path string) Field {
	if n := top.At(path); !n.Is(tree.Null) {
		return At(n, path)
	}
	return Field{Path: path}
}

// Set reports whether the field has a value.
func (f Field) Set() bool { return f.Node != nil }

// Key returns the value of one of an object's keys.
func (f Field) Key(key string) Field { return At(f.Get(key), f.Path+"."+key) }

// Child returns the value of one of an object's members, whose key the user chose.
func (f Field) Child(m tree.Member) Field {
	return At(m.Value, f.Path+"."+strings.Trim(tree.QuoteKey(m.Key), `"`))
}

// With returns a field that has other text at the same place.
func (f Field) With(text string) Field {
	return At(&tree.Node{Kind: tree.Scalar, Line: f.Line, Text: text}, f.Path)
}

// Remark returns a note at the field's line that starts with its path.
func (f Field) Remark(format string, args ...any) tree.Note {
	n := tree.Note{Text: f.Path + " " + fmt.Sprintf(format, args...)}
	if f.Set() {
		n.Line = f.Line
	}
	return n
}

// SortedSet sorts items and drops repeats, for a list whose order must not change a spec.
func SortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
