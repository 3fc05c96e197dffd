// Package setup moves the MCP servers of a user's clients into toolberth's own config
// file, and back.
//
// A client's entry keeps its name and every key that is the client's own business, and
// only starts `toolberth stdio --server NAME` in place of the server. So tools keep
// their names, and the client goes on applying its own permissions and timeouts.
//
// The steps are [NewPlan], [Plan.AddServers], [Plan.AddTrials] and [Plan.EditClients]; the caller
// lists the servers that the middle two add. Each change is in the journal before it is
// made, so [Undo] or another run can go on from any crash.
package setup

import (
	"errors"
	"os"
	"slices"

	"github.com/toolberth/toolberth/internal/config"
)

// Options say whose clients are moved, and where to. Folders and Program are absolute.
type Options struct {
	// Home is the user's folder, Folder the working one, and DataDir toolberth's.
	Home, Folder, DataDir string
	// Program is toolberth, and Flags are those that `stdio` needs to find the data folder's serve.
	Program string
	Flags   []string
	// NameClients has each client give `stdio` its name, for the audit stream.
	NameClients bool
	// Clients, if there are any, are the only ones to move. See [ClientNames].
	Clients []string
	// Files are moved as well as the user's own, even if a project shares them.
	Files []string
	// WillList says that a server is to be listed before any client is pointed at it.
	WillList bool
}

func (o Options) takes(c *client) bool {
	return len(o.Clients) == 0 || slices.ContainsFunc(o.Clients, func(name string) bool { return clientNamed(name) == c })
}

// Plan is what a run is to do, and then what it did.
type Plan struct {
	Files []*File
	// Dropped has the servers that [Plan.EditClients] took out of toolberth's file again, since no entry moved to them.
	Dropped []string
	o       Options
	// added has the servers that this run wrote to toolberth's file.
	added []string
}

// File is a client's config file. Nothing in it quotes a secret.
type File struct {
	Client, Path string
	// Shared says that a project shares the file.
	Shared bool
	// Left says why the whole file is left alone, if it is.
	Left    string
	Entries []*Entry
}

// Entry is one server in a client's file.
type Entry struct {
	Name string
	// Project is set for an entry that Claude Code keeps for one project.
	Project string
	// Server is its name in toolberth's file, and Sharing what that has for "sharing".
	Server, Sharing string
	// Done says that an earlier run moved it.
	Done bool
	// Left says why it stays as it is, if it does.
	Left string

	at     []string
	client *client
	// keys is the entry as it was read.
	keys map[string]any
	// move is nil for an entry that only has to be told toolberth's new path.
	move *move
	// trial is the name of its [Trial], if it has one.
	trial string
}

// Pending reports whether the entry is to be edited.
func (e *Entry) Pending() bool { return !e.Done && e.Left == "" }

// Moves reports whether a pending entry has a server to move, and not only toolberth's new path to learn.
func (e *Entry) Moves() bool { return e.move != nil }

// NewPlan reads the clients' files and toolberth's own, and writes nothing.
func NewPlan(o Options) (*Plan, error) {
	files, err := findFiles(o)
	if err != nil {
		return nil, err
	}
	j, err := readJournal(o.DataDir)
	if err != nil {
		return nil, err
	}
	p := &Plan{o: o}
	for _, f := range files {
		if f.named || o.takes(f.client) {
			if file := planFile(o, f, j); file.Left != "" || len(file.Entries) > 0 {
				p.Files = append(p.Files, file)
			}
		}
	}
	p.leaveLayered()
	servers, err := readServers(o.DataDir)
	if err != nil {
		return nil, err
	}
	p.nameServers(servers, nil)
	for _, file := range p.Files {
		for _, e := range file.Entries {
			if e.move == nil && e.Server != "" && servers.Get(serversKey, e.Server) == nil {
				e.Left = "its server " + e.Server + " is gone from toolberth's file; `toolberth setup --undo` puts the entry back"
			}
		}
	}
	return p, nil
}

// Pending returns the entries that are to be edited.
func (p *Plan) Pending() (entries []*Entry) {
	for _, file := range p.Files {
		entries = append(entries, file.pending()...)
	}
	return entries
}

func (f *File) pending() []*Entry {
	return slices.DeleteFunc(slices.Clone(f.Entries), func(e *Entry) bool { return !e.Pending() })
}

// Leave keeps the entries of a server, which turned out not to work, as they are.
func (p *Plan) Leave(server, reason string) {
	for _, e := range p.Pending() {
		if e.Server == server && e.move != nil {
			e.Left = reason
		}
	}
}

// LeaveAll keeps every entry as it is, so that [Plan.EditClients] only drops the servers again.
func (p *Plan) LeaveAll(reason string) {
	for _, e := range p.Pending() {
		e.Left = reason
	}
}

func planFile(o Options, f clientFile, j *journal) *File {
	file := &File{Client: f.client.name, Path: f.path, Shared: f.project != ""}
	doc, err := readDocument(f.path)
	if err != nil {
		file.Left = err.Error()
		return file
	}
	read, err := config.Parse(f.path, doc.Bytes(), config.Options{Dialect: f.client.dialect, Home: o.Home})
	if err != nil {
		return file // a client's settings need have no servers
	}
	// Entries that are left are listed all the same, since some may have been moved before.
	lists, obstacle := readPolicies(o, f, doc)
	if file.Shared && !f.named {
		obstacle = errors.New("a project shares this file; to move its servers, name it: toolberth setup FILE")
	} else if err := errors.Join(checkSettings(f.client, doc), checkWritable(f.path)); err != nil {
		obstacle = err
	}
	for _, at := range f.places(doc) {
		e := &Entry{Name: at.name(), at: at.at, client: f.client, keys: doc.Object(at.at...)}
		if at.project != f.project {
			e.Project = at.project
		}
		if f.client.name == "Goose" && e.keys["cmd"] == nil && e.keys["uri"] == nil {
			continue // a part of Goose
		}
		file.Entries = append(file.Entries, e)
		err := obstacle
		if program, server := f.client.pointsAt(e.keys); j.knows(server) {
			_, missing := os.Stat(program)
			e.Server, e.Done = server, missing == nil || program == o.Program || obstacle != nil
			continue
		} else if err == nil {
			e.move, err = newMove(o, f, at, e.keys, understood(read, e), lists)
		}
		if err != nil {
			e.Left = err.Error()
		}
	}
	return file
}

// understood returns an entry as package config reads it, with the client's rules applied.
func understood(file *config.File, e *Entry) config.Server {
	for _, name := range []string{e.Name + "@" + e.Project, e.Name} {
		if i := slices.IndexFunc(file.Servers, func(s config.Server) bool { return s.Spec.Name == name }); i >= 0 {
			return file.Servers[i]
		}
	}
	return config.Server{}
}

// leaveLayered leaves the entries whose client merges them, key by key, with one in
// another file: half of one server and half of toolberth would start neither.
func (p *Plan) leaveLayered() {
	for _, file := range p.Files {
		for _, e := range file.pending() {
			for _, other := range p.Files {
				merges := func(o *Entry) bool { return o.Name == e.Name && o.client.describesEndpoint(o.keys) }
				if e.move != nil && e.client.layered && other != file && other.Client == file.Client && slices.ContainsFunc(other.Entries, merges) {
					e.Left = "the client merges it with the entry of that name in " + other.Path
				}
			}
		}
	}
}
