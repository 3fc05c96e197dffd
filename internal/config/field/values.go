package field

import (
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/glob"
)

// Word returns a scalar, trimmed and with no variable expanded.
func (r *Reader) Word(f Field) string {
	if f.Is(tree.Scalar) {
		return strings.TrimSpace(f.Text)
	}
	if f.Set() {
		r.Fail(f, "must be a single value, not a list or an object")
	}
	return ""
}

// Retyped undoes what copying from a web page does to spaces. It is for values
// in which an invisible character cannot be meant.
func (r *Reader) Retyped(f Field) Field {
	if !f.Is(tree.Scalar) || !tree.HasInvisible(f.Text) {
		return f
	}
	r.Note(f, "has no-break or zero-width spaces, which are read as plain spaces and as nothing")
	return f.With(tree.Visible(f.Text))
}

// Choice returns which of the options f is, or "" if it is absent or none.
func (r *Reader) Choice(f Field, options ...string) string {
	word := tree.Fold(r.Word(f))
	for _, option := range options {
		if tree.Fold(option) == word {
			return option
		}
	}
	if f.Is(tree.Scalar) {
		r.Fail(f, "must be one of %s", strings.Join(options, ", "))
	}
	return ""
}

// Flag returns a boolean, or fallback if f is absent or is none.
func (r *Reader) Flag(f Field, fallback bool) bool {
	if value, ok := tree.Truth(f.Node); ok {
		return value
	}
	if f.Set() {
		r.Fail(f, "must be true or false")
	}
	return fallback
}

// Items returns the scalars of a list. A lone scalar is a list of one.
func (r *Reader) Items(f Field) []Field {
	switch {
	case f.Is(tree.Scalar):
		return []Field{f}
	case f.Is(tree.Object):
		r.Fail(f, "must be a list")
	case f.Is(tree.List):
		var items []Field
		for i, n := range f.Items {
			if item := At(n, f.Path+"["+strconv.Itoa(i)+"]"); item.Is(tree.Scalar) {
				items = append(items, item)
			} else {
				r.Fail(item, "must be text, a number or a boolean; put it in quotes")
			}
		}
		return items
	}
	return nil
}

// Members returns an object's members sorted by key. An empty list counts as an
// empty object, which is how PHP and Lua write one.
func (r *Reader) Members(f Field, sameAs func(string) string) []tree.Member {
	if f.Is(tree.Scalar) || f.Is(tree.List) && len(f.Items) > 0 {
		r.Fail(f, "must be an object of names and values")
	}
	members, twice := f.Distinct(sameAs)
	r.Notes = append(r.Notes, twice...)
	return members
}

// Names returns a list of tool names or globs: nil if f is absent, and empty but
// not nil if the list is.
func (r *Reader) Names(f Field) []string {
	if !f.Set() {
		return nil
	}
	names := []string{}
	for _, item := range r.Items(f) {
		name := r.Word(r.Retyped(item))
		if strings.Contains(name, "${") {
			r.Fail(item, "cannot use a variable")
			continue
		}
		if f.Is(tree.Scalar) && strings.ContainsAny(name, ",; ") {
			r.Fail(f, `must be a list, such as ["a", "b"]`)
		}
		names = append(names, name)
	}
	return names
}

// Globs is [Reader.Names] for globs in toolberth's own form.
func (r *Reader) Globs(f Field) []string {
	globs := r.Names(f)
	for i, pattern := range globs {
		globs[i] = glob.Strict(pattern)
	}
	return globs
}
