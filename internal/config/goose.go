package config

import (
	"fmt"
	"slices"
	"strings"
)

// isGooseOwn reports whether an extension is a part of Goose, and no server.
func isGooseOwn(n *node) bool {
	return slices.Contains([]string{"builtin", "platform", "frontend", "inlinepython"}, fold(strings.Join(n.get("type").scalars(), "")))
}

// holdsGooseExtensions tells Goose's "extensions" from those of editors.
func holdsGooseExtensions(root *node) bool {
	return root != nil && slices.ContainsFunc(entriesOf(root, ""), func(src source) bool {
		return isGooseOwn(src.value) || src.value.get("cmd") != nil || src.value.get("uri") != nil
	})
}

func (d *document) dropGooseOwn(entries []source) []source {
	return slices.DeleteFunc(entries, func(src source) bool {
		own := isGooseOwn(src.value)
		if own {
			d.notes = append(d.notes, Note{src.value.line, fmt.Sprintf("the extension %q is left out: only Goose can run it", src.name)})
		}
		return own
	})
}

// requireVariables hands on the variables that env_keys names. Goose may keep
// them in the system's keyring, so here each must be in the environment.
func (e *entry) requireVariables(names field) {
	for _, f := range e.items(names) {
		e.ownEnv[e.word(f)] = e.namedVariable(f)
	}
}
