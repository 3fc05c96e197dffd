package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/restrict"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// Entry reads one server's entry, given as JSON. Relative paths are resolved
// against dir, which is also where a child runs unless the entry has a cwd.
func Entry(name string, entryJSON []byte, dir string, o Options) Server {
	server, err := readLoneEntry(name, entryJSON, dir, o)
	if err != nil {
		reason := "reading the entry: " + err.Error()
		return Server{Spec: events.Spec{Name: name, Invalid: reason}, Shown: Shown{Name: name, Invalid: reason}}
	}
	return server
}

func readLoneEntry(name string, entryJSON []byte, dir string, o Options) (Server, error) {
	if err := layout.CheckName(name); err != nil {
		return Server{}, err
	}
	value, _, err := tree.Parse(".json", entryJSON)
	if err != nil {
		return Server{}, err
	}
	base, err := filepath.Abs(dir)
	if err != nil {
		return Server{}, err
	}
	d, err := dialect.Choose(o.Dialect, []*tree.Node{value})
	if err != nil {
		return Server{}, err
	}
	file := &layout.File{Dialect: d}
	scope := o.withDefaults().scope(file, base)
	var reads []string
	scope.Reads = &reads
	servers := []Server{readEntry(file, restrict.New(file, ""), layout.Entry{Name: name, Value: value, Base: base}, scope)}
	keepFromSandboxes(servers, field.SortedSet(reads))
	return servers[0], nil
}

// Reread returns the endpoint of a server whose spec has Local, as a client has it with
// that folder and o's variables. The error quotes no secret.
func Reread(spec *events.Spec, folder string, o Options) (events.Endpoint, error) {
	value, _, err := tree.Parse(".json", []byte(spec.Local.Entry))
	if err != nil {
		return events.Endpoint{}, err
	}
	d, err := dialect.Named(spec.Local.Dialect)
	if err != nil {
		return events.Endpoint{}, err
	}
	if !spec.Local.Folder {
		folder = ""
	}
	o = o.withDefaults()
	read := func(o Options) Server {
		file := &layout.File{Dialect: d}
		scope := o.scope(file, spec.Local.Base)
		scope.Folder, scope.Kept = folder, spec.Local.Values
		return readEntry(file, restrict.New(file, ""), layout.Entry{Name: spec.Name, Value: value, Base: scope.Base}, scope)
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
