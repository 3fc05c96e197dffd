package endpoint

import (
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// readEnv gathers the entry's own variables: envFile first, then env over it.
func readEnv(r *field.Reader, keys *field.Keys, x *expand.Expander, env field.Field) {
	for _, f := range r.Items(keys.Take("envFile")) {
		if text, ok := x.ReadFile(f, x.Text(f)); ok {
			x.ReadEnvFile(f, text)
		}
	}
	// The values go in together, so that none depends on the order of the keys.
	values := map[string]string{}
	for _, m := range r.Members(env, tree.Exact) {
		switch f := env.Child(m); {
		case m.Key == "" || strings.ContainsAny(m.Key, "=\x00"):
			r.Fail(f, "is not a valid variable name")
		case f.Is(tree.Null):
			r.Note(f, "has no value, and is not set")
			delete(x.Variables.Own, m.Key)
		case f.Is(tree.Scalar):
			values[m.Key] = x.Argument(f, f.Text)
		default:
			r.Fail(f, "must be text, a number or a boolean; put it in quotes")
		}
	}
	for name, value := range values {
		x.Variables.Own[name] = value
	}
	// Goose may keep these in the system's keyring, so here each must be in the environment.
	for _, f := range r.Items(keys.Take("env_keys")) {
		x.Variables.Own[r.Word(f)] = x.Variables.Named(f)
	}
}

// variableNames returns a list in which each {name = "A"} has become "A".
func variableNames(r *field.Reader, f field.Field) field.Field {
	if !f.Is(tree.List) {
		return f
	}
	names := &tree.Node{Kind: tree.List, Line: f.Line}
	for i, item := range f.Items {
		if item.Get("name").Is(tree.Scalar) {
			keys := r.Keys(field.At(item, fmt.Sprintf("%s[%d]", f.Path, i)))
			if source := keys.Take("source"); r.Choice(source, "local", "remote") == "remote" {
				r.Note(source, "is ignored: variables come from the process that reads the file")
			}
			keys.Take("name")
			keys.Finish()
			item = item.Get("name")
		}
		names.Items = append(names.Items, item)
	}
	return field.At(names, f.Path)
}
