package setup

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

// move is how one entry goes to toolberth.
type move struct {
	server server
	// taken has the keys that leave the client's entry.
	taken []string
	// variables are those that the client has to pass on.
	variables []string
	// flags are for `toolberth stdio`, after the server's name.
	flags []string
}

// newMove returns how an entry is moved, or why it cannot be.
func newMove(o Options, f clientFile, at place, keys map[string]any, read config.Server, lists policies) (*move, error) {
	c, raw := f.client, &rawEntry{keys: keys}
	written, err := c.readEndpoint(raw)
	switch {
	case read.Spec.Disabled:
		return nil, errors.New("it is disabled")
	case err != nil:
		return nil, err
	case written.isToolberth(o.Program):
		return nil, errors.New("it is toolberth already")
	}
	t := &translation{client: c, configDir: filepath.Dir(f.path), project: at.project}
	ep := t.endpoint(written)
	if c.name == codex && ep.URL != "" {
		t.addCodexHeaders(ep, raw)
	}
	for _, err := range []error{checkKeys(keys), raw.err, t.err, checkLogin(ep, keys, o.WillList)} {
		if err != nil {
			return nil, err
		}
	}
	if len(t.variables) > 0 && !c.passesEnv && c.variable == "" && c.name != codex {
		return nil, fmt.Errorf("%s cannot be made to pass toolberth the variables that it needs", c.name)
	}
	t.anchor(&ep)

	m := &move{taken: raw.taken, variables: t.variables, flags: slices.Clone(o.Flags)}
	knowsProject := !c.editor || t.usesWorkspace || at.project != ""
	roots := c.roots && knowsProject
	m.server = newServer(ep, offer{roots, c.asks}, read.Spec.Limits.Connect)
	if c.placeholders != nil && slices.ContainsFunc(append([]string{o.Program}, o.Flags...), c.placeholders.MatchString) {
		return nil, fmt.Errorf("%s would find a placeholder in the path of toolberth or its data folder", c.name)
	}
	if c.editor && knowsProject && m.server.sharing != "" {
		m.flags = append(m.flags, "--project", "${workspaceFolder}")
	}
	if !roots && m.server.sharing != "" {
		m.flags = append(m.flags, "--no-roots")
	}
	if o.NameClients {
		m.flags = append(m.flags, "--name", c.flag)
	}
	return m, lists.check(at, ep, endpoint{Command: o.Program, Args: m.args(serverName(at.name()))})
}

// anchor ties a project's own entry to that project, if it could not start anywhere else.
func (t *translation) anchor(ep *endpoint) {
	if t.project == "" || ep.Command == "" {
		return
	}
	if ep.EnvFile != "" && isRelative(ep.EnvFile) {
		ep.EnvFile = filepath.Join(t.literal(t.project), ep.EnvFile)
	}
	if ep.Cwd != "" && isRelative(ep.Cwd) || ep.Cwd == "" && ep.needsFolder(t.project) {
		ep.Cwd = filepath.Join(t.literal(t.project), ep.Cwd)
	}
}

func (m *move) args(server string) []string {
	return append([]string{"stdio", "--server", server}, m.flags...)
}

// changes returns the keys that make a client's entry start toolberth.
func (e *Entry) changes(program string) []edit.Member {
	c, m := e.client, e.move
	if m == nil {
		ep := c.readProcess(&rawEntry{keys: e.keys})
		return c.commandKeys(e.keys, program, ep.Args)
	}
	members := c.commandKeys(e.keys, program, m.args(e.Server))
	if m.server.URL != "" {
		for _, key := range []string{"type", "transportType"} {
			if e.keys[key] != nil {
				members = append(members, edit.Member{Key: key, Value: c.stdioType})
			}
		}
	}
	if c.name == codex && len(m.variables) > 0 {
		members = append(members, edit.Member{Key: "env_vars", Value: m.variables})
	} else if !c.passesEnv && len(m.variables) > 0 {
		env := map[string]any{}
		for _, name := range m.variables {
			env[name] = fmt.Sprintf(c.variable, name)
		}
		members = append(members, edit.Member{Key: c.env, Value: env})
	}
	gone := m.taken
	if e.keys["oauth"] == false { // which only a remote entry may have
		gone = append(slices.Clone(gone), "oauth")
	}
	for _, key := range gone {
		if !slices.ContainsFunc(members, func(set edit.Member) bool { return set.Key == key }) {
			members = append(members, edit.Member{Key: key})
		}
	}
	return members
}

// commandKeys returns a command and its arguments in the form that the client's entry has.
func (c *client) commandKeys(keys map[string]any, program string, args []string) []edit.Member {
	if _, nested := keys[c.command].(map[string]any); nested {
		return []edit.Member{{Key: c.command, Value: edit.Object{{Key: "path", Value: program}, {Key: "args", Value: args}}}}
	}
	if c.commandIsList {
		return []edit.Member{{Key: c.command, Value: append([]string{program}, args...)}}
	}
	return []edit.Member{{Key: c.command, Value: program}, {Key: "args", Value: args}}
}

// pointsAt returns the program and the server of an entry that was moved, or empty strings.
func (c *client) pointsAt(keys map[string]any) (program, server string) {
	ep := c.readProcess(&rawEntry{keys: keys})
	if i := slices.Index(ep.Args, "--server"); i > 0 && i+1 < len(ep.Args) && slices.Contains(ep.Args[:i], "stdio") {
		return ep.Command, ep.Args[i+1]
	}
	return "", ""
}

// describesEndpoint reports whether an entry has any key that says what to run or dial.
func (c *client) describesEndpoint(keys map[string]any) bool {
	return slices.ContainsFunc(append([]string{c.command, "args", c.env, "cwd", c.headers}, c.urls...), func(key string) bool { return keys[key] != nil })
}
