package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
)

// workspace is the folder that a child runs in, and that ${workspaceFolder} stands for.
func (e *entry) workspace() string { return cmp.Or(e.doc.folder, e.src.base) }

// readLocal reads the keys that make an endpoint depend on its client's folder or variables.
func (e *entry) readLocal() {
	spec, ep := &e.spec, &e.spec.Endpoint
	if e.src.project != nil {
		spec.Project = events.Project{Folder: e.src.base, Name: e.src.listedAs}
	}
	inheritEnv, inheritCwd := e.keys.take("inheritEnv"), e.keys.take("inheritCwd")
	if globs := e.inheritedNames(inheritEnv); ep.Transport == events.Stdio {
		ep.InheritEnv = globs
	}
	folder := e.flag(inheritCwd, false) || spec.Sharing == events.PerProject
	switch {
	case !folder && !inheritEnv.set():
		return
	case !folder && ep.Transport != events.Stdio && !e.usesVariables:
		return // every client would read it alike
	case spec.Exclusive || spec.Replicas > 1:
		if folder && inheritCwd.set() {
			e.fail(inheritCwd, "gives each folder an instance, so it cannot go with exclusive or replicas")
		}
		e.ignore("takes from the worker alone, since exclusive and replicas allow a client no instance", inheritEnv)
		return
	}
	written := e.written()
	if spec.Sharing == events.PerProject && written.get("roots") == nil {
		ep.Roots = []string{fileURI(e.workspace())}
	}
	text, _ := json.Marshal(written.plain()) // plain data always encodes
	spec.Local = &events.Local{Entry: events.Raw(text), Dialect: e.doc.dialect.name, Base: e.src.base, Folder: folder, Values: e.values}
}

func (e *entry) inheritedNames(names field) (globs []string) {
	for _, f := range e.items(names) {
		switch name := e.word(f); {
		case name == "" || strings.ContainsAny(name, "=$%,! \x00"):
			e.fail(f, "must be one variable's name, or a glob such as AWS_*; values belong in env")
		case environ.IsOwn(name):
			e.note(f, "is toolberth's own, and no child inherits it")
		default:
			globs = append(globs, name)
		}
	}
	return sortedSet(globs)
}

// written returns the entry with its defaults, as a file would have it that had nothing else.
func (e *entry) written() *node {
	all := &node{kind: object, members: slices.Concat(e.doc.defaults, e.src.value.members)}
	if e.sandbox != nil {
		all.members = slices.DeleteFunc(all.members, func(m member) bool { return hasKey([]string{"sandbox", "sandboxEnabled"}, m.key) })
		all.members = append(all.members, member{key: "sandbox", value: e.sandbox.written()})
	}
	all.members, _ = all.distinct(fold)
	// Rules say nothing of the endpoint, and would be compiled for each client.
	all.members = slices.DeleteFunc(all.members, func(m member) bool { return fold(m.key) == "rules" })
	return all
}

// plain returns a value for encoding as JSON. Scalars become strings, which read the same.
func (n *node) plain() any {
	switch {
	case n.is(scalar):
		return n.text
	case n.is(list):
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.plain()
		}
		return items
	case n.is(object):
		members := make(map[string]any, len(n.members))
		for _, m := range n.members {
			members[m.key] = m.value.plain()
		}
		return members
	}
	return nil
}

// lookUpOuter finds a variable outside the entry, and notes that the entry refers to it.
func (e *entry) lookUpOuter(name string) (string, bool) {
	value, ok := e.doc.LookupEnv(name)
	e.usesVariables = true
	if ok {
		e.keepValue(name, value)
	}
	return value, ok
}

func (e *entry) keepValue(name, value string) {
	if e.values == nil {
		e.values = map[string]string{}
	}
	e.values[name] = value
}

// lack is fail for what a client with other variables, or another folder, may have.
func (e *entry) lack(f field, format string, args ...any) {
	e.lacks++
	e.fail(f, format, args...)
}

// leaveToClients turns the faults into notes, if a local client may have none of them.
// The endpoint is then half read, and result drops it.
func (e *entry) leaveToClients() {
	switch {
	case e.spec.Local == nil || len(e.faults) == 0:
	case len(e.faults) > e.lacks || e.spec.Disabled:
		e.spec.Local = nil
	default:
		e.spec.Local.Lacks = reason(e.faults)
		for _, fault := range e.faults {
			e.notes = append(e.notes, Note{fault.Line, fault.Text + "; a `toolberth stdio` that has it can still use the server"})
		}
		e.faults = nil
	}
}

// Reread returns the endpoint of a server whose spec has Local, as a client has it with
// that folder and o's variables. The error quotes no secret.
func Reread(spec *events.Spec, folder string, o Options) (events.Endpoint, error) {
	value, _, err := parseTree(".json", []byte(spec.Local.Entry))
	if err != nil {
		return events.Endpoint{}, err
	}
	dialect, err := dialectNamed(spec.Local.Dialect)
	if err != nil {
		return events.Endpoint{}, err
	}
	if !spec.Local.Folder {
		folder = ""
	}
	o = o.withDefaults()
	read := func(o Options) Server {
		doc := &document{Options: o, base: spec.Local.Base, folder: folder, outputs: spec.Local.Values, dialect: dialect, ruleMatched: map[Note]bool{}}
		return doc.readEntry(source{name: spec.Name, value: value, base: doc.base})
	}
	server := read(o)
	// Only what the entry cannot do without comes from the file's reader: a default in
	// the entry still applies to a client that lacks the variable.
	if missing := server.Missing; len(missing) > 0 {
		server = read(Options{Home: o.Home, LookupEnv: func(name string) (string, bool) {
			if value, ok := spec.Local.Values[name]; ok && slices.Contains(missing, name) {
				return value, true
			}
			return o.LookupEnv(name)
		}})
	}
	if fault := cmp.Or(server.Spec.Invalid, server.Spec.Lacks()); fault != "" {
		return events.Endpoint{}, errors.New(fault)
	}
	return server.Spec.Endpoint, nil
}
