// Package config reads the MCP config files of other clients, unchanged, into
// [events.Spec] values.
//
// A file of any syntax becomes one tree. The tree's shape and the file's name
// give the dialect, and each entry is then read alone, so that a bad one costs
// no other. No error, note or reason quotes a value: any may be a secret.
//
// The packages below this one are its parts, and entry.go has the order in which they read an entry.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/own"
	"github.com/toolberth/toolberth/internal/config/restrict"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// Options say how a file is read. The zero value suits a command line.
type Options struct {
	// Dialect is one of [Dialects]. Empty detects it from content and file name.
	Dialect string
	// LookupEnv finds a variable. Nil means [os.LookupEnv].
	LookupEnv func(string) (string, bool)
	// Home is what "~" stands for. Empty means the user's home folder.
	Home string
	// Literal is for an entry that is not trusted. Its text is taken as it is written,
	// and no variable or file is read for it.
	Literal bool
	// Outputs has what came of the entries' commands. A server that needs another is Waiting.
	Outputs map[Command]Output
}

func (o Options) withDefaults() Options {
	if o.Literal {
		return Options{Dialect: o.Dialect, Home: "~", Literal: true, LookupEnv: func(string) (string, bool) { return "", false }}
	}
	if o.LookupEnv == nil {
		o.LookupEnv = os.LookupEnv
	}
	if o.Home == "" {
		// With no home folder, only the entries that need one fail.
		o.Home, _ = os.UserHomeDir()
	}
	return o
}

// scope returns what placeholders refer to in an entry of the file whose paths start at base.
func (o Options) scope(file *layout.File, base string) expand.Scope {
	return expand.Scope{
		Literal: o.Literal, LookupEnv: o.LookupEnv, Home: o.Home, Outputs: o.Outputs, Base: base,
		Forms: file.Dialect.Placeholders, Backquotes: file.Dialect.Backquotes,
		Inputs: []*tree.Node{file.Top.Get("inputs"), file.Top.Get("mcp", "inputs")},
	}
}

// Dialects returns the names that [Options].Dialect accepts.
func Dialects() []string { return dialect.Names() }

// File is a config file as understood.
type File struct {
	// Path is absolute.
	Path    string `json:"path"`
	Dialect string `json:"dialect"`
	// Servers are sorted by name.
	Servers []Server `json:"servers"`
	// Toolsets are sorted by name.
	Toolsets []Toolset `json:"toolsets,omitempty"`
	// Notes are about the file as a whole.
	Notes []Note `json:"notes,omitempty"`
	// Reads lists the other files that the entries depend on, even if they are
	// missing, for [Watch].
	Reads []string `json:"reads,omitempty"`

	// again is set if any server has commands, and reads the same text with other outputs.
	again func(map[Command]Output) *File
}

// Server is one entry as understood. Its JSON form leaves out Spec, and so is
// safe to print.
type Server struct {
	// Spec holds secrets. When it is invalid, its Endpoint is empty.
	Spec  events.Spec `json:"-"`
	Shown Shown       `json:"server"`
	Notes []Note      `json:"notes,omitempty"`
	// Missing names the variables that the entry needs and that are not set.
	Missing []string `json:"missing,omitempty"`
	// NotFound is for a caller that looks for the command and its folder, to say which is missing.
	NotFound string `json:"notFound,omitempty"`
	// Guesses repeats the notes about a reading that may be wrong, for the log.
	Guesses []Note `json:"-"`
	// RuleFaults says what is wrong with its rules, with the lines.
	RuleFaults []Note `json:"-"`
	// Commands are those whose output it needs, as far as they are known.
	Commands []Command `json:"-"`
}

// Note tells of something ignored, or of the reading taken where there were two.
type Note = tree.Note

// Specs returns the spec of every server, invalid and disabled ones included.
func (f *File) Specs() []events.Spec {
	specs := make([]events.Spec, len(f.Servers))
	for i := range f.Servers {
		specs[i] = f.Servers[i].Spec
	}
	return specs
}

// With returns the file as it reads with those outputs.
func (f *File) With(outputs map[Command]Output) *File {
	if f.again == nil {
		return f
	}
	return f.again(outputs)
}

// Load reads a config file. An error means that none of the file can be used; a
// fault in one entry is in that server's Spec.Invalid instead.
func Load(path string, o Options) (*File, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("reading config %s: %w", path, err)
	}
	data, err := disk.Read(abs)
	if err != nil {
		return nil, fmt.Errorf("reading config %s: %w", path, err)
	}
	file, err := parse(abs, data, o)
	if err != nil {
		return nil, fmt.Errorf("reading config %s: %w", path, err)
	}
	return file, nil
}

func parse(path string, data []byte, o Options) (*File, error) {
	found, err := layout.Read(path, data, o.Dialect, own.Keys)
	if err != nil {
		return nil, err
	}
	o = o.withDefaults()
	file := &File{Path: path, Dialect: found.Dialect.Name, Servers: make([]Server, len(found.Entries))}
	restrictions := restrict.New(found, filepath.Base(path))
	var reads []string
	for i, src := range found.Entries {
		scope := o.scope(found, src.Base)
		scope.Reads = &reads
		file.Servers[i] = readEntry(found, restrictions, src, scope)
	}
	slices.SortFunc(file.Servers, func(a, b Server) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
	sets, notes := readToolsets(found, file.Servers)
	file.Toolsets, file.Reads = sets, field.SortedSet(reads)
	file.Notes = tree.SortedNotes(slices.Concat(found.Notes, restrictions.Notes(), notes))
	keepFromSandboxes(file.Servers, append([]string{path}, file.Reads...))
	if slices.ContainsFunc(file.Servers, func(s Server) bool { return len(s.Commands) > 0 }) {
		file.again = func(outputs map[Command]Output) *File {
			o := o
			o.Outputs = outputs
			again, _ := parse(path, data, o) // the same text has been parsed before
			return cmp.Or(again, file)
		}
	}
	return file, nil
}

// keepFromSandboxes names, in each sandboxed server's spec, the files that the entries came from.
func keepFromSandboxes(servers []Server, files []string) {
	for i := range servers {
		if spec := &servers[i].Spec; spec.Endpoint.Sandbox != nil {
			spec.SecretFiles = files
		}
	}
}
