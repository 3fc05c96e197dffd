package own

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/environ"
)

// ReadLocal reads the keys that make an endpoint depend on its client's folder or variables.
// It follows all that expands a placeholder. sandbox is the entry's in toolberth's form, or nil.
func ReadLocal(r *field.Reader, keys *field.Keys, x *expand.Expander, file *layout.File, src layout.Entry, sandbox *tree.Node, spec *events.Spec) {
	ep := &spec.Endpoint
	if src.Project != nil {
		spec.Project = events.Project{Folder: src.Base, Name: src.ListedAs}
	}
	inheritEnv, inheritCwd := keys.Take("inheritEnv"), keys.Take("inheritCwd")
	if globs := inheritedNames(r, inheritEnv); ep.Transport == events.Stdio {
		ep.InheritEnv = globs
	}
	folder := r.Flag(inheritCwd, false) || spec.Sharing == events.PerProject
	switch {
	case !folder && !inheritEnv.Set():
		return
	case !folder && ep.Transport != events.Stdio && !x.Variables.UsesOuter:
		return // every client would read it alike
	case spec.Exclusive || spec.Replicas > 1:
		if folder && inheritCwd.Set() {
			r.Fail(inheritCwd, "gives each folder an instance, so it cannot go with exclusive or replicas")
		}
		r.Ignore("takes from the worker alone, since exclusive and replicas allow a client no instance", inheritEnv)
		return
	}
	written := standalone(file.Defaults, src.Value, sandbox)
	if spec.Sharing == events.PerProject && written.Get("roots") == nil {
		ep.Roots = []string{disk.URI(x.Workspace())}
	}
	text, _ := json.Marshal(written.Plain()) // plain data always encodes
	spec.Local = &events.Local{Entry: events.Raw(text), Dialect: file.Dialect.Name, Base: src.Base, Folder: folder, Values: x.Variables.Kept}
}

func inheritedNames(r *field.Reader, names field.Field) (globs []string) {
	for _, f := range r.Items(names) {
		switch name := r.Word(f); {
		case name == "" || strings.ContainsAny(name, "=$%,! \x00"):
			r.Fail(f, "must be one variable's name, or a glob such as AWS_*; values belong in env")
		case environ.IsOwn(name):
			r.Note(f, "is toolberth's own, and no child inherits it")
		default:
			globs = append(globs, name)
		}
	}
	return field.SortedSet(globs)
}

// standalone returns the entry with its defaults, as a file would have it that had nothing else.
func standalone(defaults []tree.Member, entry, sandbox *tree.Node) *tree.Node {
	all := &tree.Node{Kind: tree.Object, Members: slices.Concat(defaults, entry.Members)}
	if sandbox != nil {
		all.Members = slices.DeleteFunc(all.Members, func(m tree.Member) bool { return tree.HasKey([]string{"sandbox", "sandboxEnabled"}, m.Key) })
		all.Members = append(all.Members, tree.Member{Key: "sandbox", Value: sandbox})
	}
	all.Members, _ = all.Distinct(tree.Fold)
	// Rules say nothing of the endpoint, and would be compiled for each client.
	all.Members = slices.DeleteFunc(all.Members, func(m tree.Member) bool { return tree.Fold(m.Key) == "rules" })
	return all
}
