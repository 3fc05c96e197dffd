// Package config reads the MCP config files of other clients, unchanged, into
// [events.Spec] values.
//
// A file of any syntax becomes one tree. The tree's shape and the file's name
// give the dialect, and each entry is then read alone, so that a bad one costs
// no other. No error, note or reason quotes a value: any may be a secret.
package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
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
type Note struct {
	// Line counts from 1, and is 0 when the note has no one place.
	Line int    `json:"line,omitempty"`
	Text string `json:"text"`
}

// String returns the text, after its line number if it has one.
func (n Note) String() string {
	if n.Line == 0 {
		return n.Text
	}
	return fmt.Sprintf("line %d: %s", n.Line, n.Text)
}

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
	data, err := readCapped(abs)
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
	top, syntax, err := parseTree(filepath.Ext(path), data)
	if err != nil {
		return nil, err
	}
	doc := &document{Options: o.withDefaults(), top: top, name: filepath.Base(path), base: baseFolder(path), ruleMatched: map[Note]bool{}}
	entries, rootKey, err := doc.findEntries()
	if err != nil {
		return nil, err
	}
	if err := doc.chooseDialect(detect(path, syntax, rootKey, top, entries), entries); err != nil {
		return nil, err
	}
	doc.readDefaults()
	doc.serverNames = map[string]bool{}
	for _, src := range entries {
		doc.serverNames[src.listedAs] = true
	}
	file := &File{Path: path, Dialect: doc.dialect.name, Servers: make([]Server, len(entries))}
	for i, src := range entries {
		file.Servers[i] = doc.readEntry(src)
	}
	doc.noteIdleRules()
	doc.noteAgentRules()
	slices.SortFunc(file.Servers, func(a, b Server) int { return strings.Compare(a.Spec.Name, b.Spec.Name) })
	file.Toolsets = doc.readToolsets(file.Servers)
	file.Notes, file.Reads = sortedNotes(doc.notes), sortedSet(doc.reads)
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
	if err := checkName(name); err != nil {
		return Server{}, err
	}
	value, _, err := parseTree(".json", entryJSON)
	if err != nil {
		return Server{}, err
	}
	doc := &document{Options: o.withDefaults()}
	if doc.base, err = filepath.Abs(dir); err != nil {
		return Server{}, err
	}
	src := source{name: name, value: value, base: doc.base}
	if err := doc.chooseDialect("", []source{src}); err != nil {
		return Server{}, err
	}
	servers := []Server{doc.readEntry(src)}
	keepFromSandboxes(servers, sortedSet(doc.reads))
	return servers[0], nil
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}

func sortedNotes(notes []Note) []Note {
	slices.SortFunc(notes, func(a, b Note) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text)) })
	return slices.Compact(notes)
}
