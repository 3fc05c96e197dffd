package config

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// readEnv gathers the entry's own variables: envFile first, then env over it.
func (e *entry) readEnv(env field) {
	e.ownEnv = map[string]string{}
	for _, f := range e.items(e.keys.take("envFile")) {
		if text, ok := e.readFile(f, e.text(f)); ok {
			e.readEnvFile(f, text)
		}
	}
	// The values go in together, so that none depends on the order of the keys.
	values := map[string]string{}
	for _, m := range e.members(env, exact) {
		switch f := env.child(m); {
		case m.key == "" || strings.ContainsAny(m.key, "=\x00"):
			e.fail(f, "is not a valid variable name")
		case f.is(null):
			e.note(f, "has no value, and is not set")
			delete(e.ownEnv, m.key)
		case f.is(scalar):
			values[m.key] = e.argument(f, f.text)
		default:
			e.fail(f, "must be text, a number or a boolean; put it in quotes")
		}
	}
	for name, value := range values {
		e.ownEnv[name] = value
	}
	e.requireVariables(e.keys.take("env_keys"))
}

// passVariables hands on the variables that Codex's env_vars names. It is a list
// of what may pass, so one that is unset is no fault.
func (e *entry) passVariables(names field) {
	for _, f := range e.items(e.variableNames(names)) {
		name := e.word(f)
		if _, ok := e.ownEnv[name]; ok {
			continue
		}
		if value, ok := e.doc.LookupEnv(name); ok {
			e.ownEnv[name] = e.fromVariable(name, value)
		} else {
			e.note(f, "names %s, which is not set and so is not passed on", describeVariable(name))
		}
	}
}

// variableNames returns a list in which each {name = "A"} has become "A".
func (e *entry) variableNames(f field) field {
	if !f.is(list) {
		return f
	}
	names := &node{kind: list, line: f.line}
	for i, item := range f.items {
		if item.get("name").is(scalar) {
			keys := e.fieldsOf(field{item, fmt.Sprintf("%s[%d]", f.path, i)})
			if source := keys.take("source"); e.choice(source, "local", "remote") == "remote" {
				e.note(source, "is ignored: variables come from the process that reads the file")
			}
			keys.take("name")
			keys.finish()
			item = item.get("name")
		}
		names.items = append(names.items, item)
	}
	return field{names, f.path}
}

// readFile returns the text of a file that the entry names.
func (e *entry) readFile(f field, path string) (string, bool) {
	if e.doc.Literal {
		e.fail(f, "names a file, and none is read for this entry")
		return "", false
	}
	if strings.Contains(path, commandShown) {
		return "", false // its command has a fault of its own
	}
	path = e.path(f, path)
	e.doc.reads = append(e.doc.reads, path)
	data, err := readRegular(path)
	if err == nil {
		data, err = decodeText(data)
	}
	if err != nil {
		// The path is left out: it may be a secret put where a path belongs.
		e.fail(f, "names a file that cannot be read: %v", err)
		if errors.Is(err, fs.ErrNotExist) && strings.Contains(f.text, "${") {
			e.lacks++ // for a client, the path may be another
		}
		return "", false
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), true
}

var (
	envLine = lazyregexp.New(`^[ \t]*(?:(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=` +
		`(?:[ \t]*"((?s:\\.|[^"\\])*)"[ \t]*(?:#.*)?|[ \t]*'([^']*)'[ \t]*(?:#.*)?|(.*))|#.*)?(?:\n|$)`)
	envComment = lazyregexp.New(`[ \t]#.*`)
	envEscapes = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`)
)

// readEnvFile reads NAME=value lines. The usual libraries expand a bare $NAME,
// which silently changes a password, and quote the file in their errors.
func (e *entry) readEnvFile(f field, text string) {
	e.inEnvFile = true
	defer func() { e.inEnvFile = false }()
	for line := 1; text != ""; {
		at := field{f.node, fmt.Sprintf("%s (its line %d)", f.path, line)}
		m := envLine.FindStringSubmatch(text)
		if m == nil {
			e.fail(at, "is not of the form NAME=value")
			return
		}
		text, line = text[len(m[0]):], line+strings.Count(m[0], "\n")
		name, double, single, bare := m[1], m[2], m[3], strings.TrimSpace(envComment.ReplaceAllString(m[4], ""))
		if strings.HasPrefix(bare, `"`) || strings.HasPrefix(bare, "'") {
			e.fail(at, "has a quote that is not closed, or text after it")
			return
		}
		if name != "" {
			e.ownEnv[name] = e.fromVariable(name, single+e.replace(at, envEscapes.Replace(double)+bare, braced))
		}
	}
}
