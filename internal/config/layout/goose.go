package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/tree"
)

// isGooseOwn reports whether an extension is a part of Goose, and no server.
func isGooseOwn(n *tree.Node) bool {
	return slices.Contains([]string{"builtin", "platform", "frontend", "inlinepython"}, tree.Fold(strings.Join(n.Get("type").Scalars(), "")))
}

// holdsGooseExtensions tells Goose's "extensions" from those of editors.
func holdsGooseExtensions(root *tree.Node) bool {
	return root != nil && slices.ContainsFunc(entriesOf(root, ""), func(src Entry) bool {
		return isGooseOwn(src.Value) || src.Value.Get("cmd") != nil || src.Value.Get("uri") != nil
	})
}

func (f *File) dropGooseOwn(entries []Entry) []Entry {
	return slices.DeleteFunc(entries, func(src Entry) bool {
		own := isGooseOwn(src.Value)
		if own {
			f.Notes = append(f.Notes, tree.Note{Line: src.Value.Line, Text: fmt.Sprintf("the extension %q is left out: only Goose can run it", src.Name)})
		}
		return own
	})
}
