package expand

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// Variables finds the variables that one entry names.
type Variables struct {
	// Own has those that the entry sets, once they can be referred to.
	Own map[string]string
	// Missing names those that it needs and that are not set.
	Missing []string
	// UsesOuter is set once it refers to one that is not its own.
	UsesOuter bool
	// Kept has what it got from outside: variables, inputs and the outputs of commands.
	Kept map[string]string

	r       *field.Reader
	secrets *conceal.Secrets
	outer   func(string) (string, bool)
	inputs  []*tree.Node
}

// lookup prefers the entry's own variables, as a child would that expands its
// arguments by itself: mcp-remote and "sh -c" are used that way.
func (v *Variables) lookup(name string) (string, bool) {
	if value, ok := v.Own[name]; ok {
		return value, true
	}
	value, ok := v.outer(name)
	v.UsesOuter = true
	if ok {
		v.keep(name, value)
	}
	return value, ok
}

func (v *Variables) keep(name, value string) {
	if v.Kept == nil {
		v.Kept = map[string]string{}
	}
	v.Kept[name] = value
}

func (v *Variables) required(f field.Field, name string) string {
	value, ok := v.lookup(name)
	if !ok {
		v.Missing = append(v.Missing, name)
		v.r.FailAs(field.Lacking, f, "needs the variable %s, which is not set", name)
		return v.secrets.Add("${"+name+"}", "${"+name+"}")
	}
	if value == "" {
		v.r.Note(f, "uses the variable %s, which is empty", name)
	}
	return v.secrets.AddVariable(name, value)
}

// loose is required for a name that may really be part of a password,
// as in "pa$word", and so is not repeated unless it looks like a name.
func (v *Variables) loose(f field.Field, name string) string {
	if _, ok := v.lookup(name); ok || conceal.LooksLikeName(name) {
		return v.required(f, name)
	}
	v.r.FailAs(field.Lacking, f, "names a variable that is not set; write $$ for a literal $")
	return conceal.Hidden
}

// Named returns the value of the variable that f names.
func (v *Variables) Named(f field.Field) string {
	name := v.r.Word(f)
	if _, ok := v.lookup(name); ok || conceal.IsConventionalName(name) {
		return v.required(f, name)
	}
	v.r.Fail(f, "must be the name of a variable that is set, not its value")
	return conceal.Hidden
}

// Pass makes the outer variable that f names one of the entry's own. One that is unset is no fault.
func (v *Variables) Pass(f field.Field) {
	name := v.r.Word(f)
	if _, ok := v.Own[name]; ok {
		return
	}
	if value, ok := v.outer(name); ok {
		v.Own[name] = v.secrets.AddVariable(name, value)
	} else {
		v.r.Note(f, "names %s, which is not set and so is not passed on", describeVariable(name))
	}
}

func describeVariable(name string) string {
	if conceal.LooksLikeName(name) {
		return name
	}
	return "a variable"
}

var notInName = lazyregexp.New(`[^A-Z0-9]`)

// input stands in for the prompt that VS Code would show.
func (v *Variables) input(f field.Field, id string) string {
	name := "TOOLBERTH_INPUT_" + notInName.ReplaceAllString(strings.ToUpper(id), "_")
	if _, ok := v.lookup(name); ok {
		return v.required(f, name)
	}
	for _, inputs := range v.inputs {
		if !inputs.Is(tree.List) {
			continue
		}
		for _, input := range inputs.Items {
			if fallback := input.Get("default"); fallback.Is(tree.Scalar) && slices.Contains(input.Get("id").Scalars(), id) && !strings.Contains(fallback.Text, "${") {
				v.r.Note(f, "takes the input's default; set %s to give another value", name)
				v.keep(name, fallback.Text)
				return v.secrets.AddVariable(name, fallback.Text)
			}
		}
	}
	return v.required(f, name)
}
