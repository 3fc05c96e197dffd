package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// bracedForms are read in every dialect. In order: an escape, a command, Continue's
// ${{ ... }}, ${...} with one level of nesting, one never closed, and {env:...}.
const bracedForms = `\$\$\{|` + commandForm + `|\$\{\{[^{}]*\}\}|\$\{(?:\$\{[^{}]*\}|[^{}])*\}|\$\{|\{env:[^{}]*\}`

var (
	braced          = lazyregexp.New(bracedForms)
	withDollarNames = lazyregexp.New(bracedForms + `|\$\$|\$[A-Za-z_]\w*`)
	// shellForm is a value that can hardly be anything but a shell's variable.
	shellForm = lazyregexp.New(`^(Bearer |--[\w-]+=)?(?:\$([A-Z][A-Z0-9_]+)|%([A-Z][A-Z0-9_]{2,})%)([/\\].*)?$`)
	// unfilled is what a README leaves for the reader to replace.
	unfilled = lazyregexp.New(`(?i)^(Bearer )?(<[\w -]+>|your[_-][\w-]*(key|token|secret|here))$`)

	variableName     = lazyregexp.New(`^[A-Za-z_][\w()]*$`)
	conventionalName = lazyregexp.New(`^[A-Z][A-Z0-9_]*$`)
	notInName        = lazyregexp.New(`[^A-Z0-9]`)
)

// expand replaces the placeholders in text. What it brings in is not expanded
// again. A placeholder that cannot be resolved is a fault.
func (e *entry) expand(f field, text string) string {
	if e.doc.Literal {
		return text
	}
	text = e.withoutSubstitution(f, text)
	if m := shellForm.FindStringSubmatch(text); m != nil && (e.doc.dialect.placeholders != withDollarNames || m[2] == "") {
		e.note(f, "is read as naming a variable; write ${NAME} to make that plain")
		return m[1] + e.looseVariable(f, m[2]+m[3]) + e.replace(f, m[4], braced)
	}
	if m := shellForm.FindStringSubmatch(strings.Replace(text, "$$", "$", 1)); m != nil && m[2] != "" && !shellForm.MatchString(text) {
		return m[1] + "$" + m[2] + e.replace(f, m[4], braced)
	}
	if unfilled.MatchString(text) {
		e.note(f, "looks like an example that was never filled in")
	}
	text = e.replace(f, text, cmp.Or(e.doc.dialect.placeholders, braced))
	if strings.Contains(text, "\x00") {
		e.fail(f, "has a NUL character")
	}
	return text
}

func (e *entry) replace(f field, text string, forms *lazyregexp.Regexp) string {
	if e.doc.Literal {
		return text
	}
	return forms.ReplaceAllStringFunc(text, func(placeholder string) string {
		if e.expanded > maxFileBytes {
			return ""
		}
		value := e.placeholder(f, placeholder)
		if e.expanded += len(value); e.expanded > maxFileBytes {
			e.fail(f, "makes the entry larger than 16 MiB")
		}
		return value
	})
}

func (e *entry) placeholder(f field, text string) string {
	switch {
	case text == "$${" || text == "$$":
		return text[1:]
	case text == "${":
		return e.unknownPlaceholder(f)
	case strings.HasPrefix(text, "{{"):
		e.fail(f, "has a {{...}} placeholder, which LibreChat fills in for each user; give a value or ${VARIABLE}")
		return hidden
	case strings.HasPrefix(text, "${{"):
		scope, name, _ := strings.Cut(strings.Trim(text, "${} "), ".")
		switch scope {
		case "secrets", "env":
			return e.reference(f, name)
		case "inputs":
			return e.input(f, name)
		}
		return e.unknownPlaceholder(f)
	case !strings.HasSuffix(text, "}"):
		return e.looseVariable(f, text[1:])
	}
	inner := strings.TrimSpace(text[strings.Index(text, "{")+1 : len(text)-1])
	scheme, rest, _ := strings.Cut(inner, ":")
	switch scheme {
	case "env":
		return e.reference(f, rest)
	case "cmd":
		return e.commandText(f, rest)
	case "input":
		return e.input(f, rest)
	case "file":
		content, _ := e.readFile(f, e.replace(f, rest, braced))
		return e.fromVariable("file", strings.TrimSpace(content))
	case "userHome":
		return e.homeFolder(f)
	case "pathSeparator", "/":
		return string(filepath.Separator)
	case "workspaceFolder", "workspaceRoot", "workspacePath", "extensionPath", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR":
		if rest == "" || rest[0] == '-' {
			return e.workspace()
		}
	case "workspaceFolderBasename":
		return filepath.Base(e.workspace())
	}
	return e.reference(f, inner)
}

func (e *entry) unknownPlaceholder(f field) string {
	e.fail(f, "has a placeholder that toolberth cannot fill in; use ${VARIABLE}, or write $${ for a literal ${")
	return hidden
}

// reference resolves "NAME", "NAME:-default" or "NAME:?message".
func (e *entry) reference(f field, text string) string {
	name, fallback, hasFallback := strings.Cut(text, ":-")
	name, _, _ = strings.Cut(name, ":?")
	if !variableName.MatchString(name) {
		return e.unknownPlaceholder(f)
	}
	if value, _ := e.lookup(name); value == "" && hasFallback {
		return e.replace(f, fallback, braced)
	}
	return e.variable(f, name)
}

// lookup prefers the entry's own variables, as a child would that expands its
// arguments by itself: mcp-remote and "sh -c" are used that way.
func (e *entry) lookup(name string) (string, bool) {
	if value, ok := e.ownEnv[name]; ok {
		return value, true
	}
	return e.lookUpOuter(name)
}

func (e *entry) variable(f field, name string) string {
	value, ok := e.lookup(name)
	if !ok {
		e.missing = append(e.missing, name)
		e.lack(f, "needs the variable %s, which is not set", name)
		return e.secret("${"+name+"}", "${"+name+"}")
	}
	if value == "" {
		e.note(f, "uses the variable %s, which is empty", name)
	}
	return e.fromVariable(name, value)
}

// looseVariable is variable for a name that may really be part of a password,
// as in "pa$word", and so is not repeated unless it looks like a name.
func (e *entry) looseVariable(f field, name string) string {
	if _, ok := e.lookup(name); ok || looksLikeName(name) {
		return e.variable(f, name)
	}
	e.lack(f, "names a variable that is not set; write $$ for a literal $")
	return hidden
}

// namedVariable returns the value of the variable that f names.
func (e *entry) namedVariable(f field) string {
	name := e.word(f)
	if _, ok := e.lookup(name); ok || conventionalName.MatchString(name) {
		return e.variable(f, name)
	}
	e.fail(f, "must be the name of a variable that is set, not its value")
	return hidden
}

func looksLikeName(name string) bool {
	return conventionalName.MatchString(name) && (strings.Contains(name, "_") || !strings.ContainsAny(name, "0123456789"))
}

func describeVariable(name string) string {
	if looksLikeName(name) {
		return name
	}
	return "a variable"
}

// input stands in for the prompt that VS Code would show.
func (e *entry) input(f field, id string) string {
	name := "TOOLBERTH_INPUT_" + notInName.ReplaceAllString(strings.ToUpper(id), "_")
	if _, ok := e.lookup(name); ok {
		return e.variable(f, name)
	}
	for _, inputs := range []*node{e.doc.top.get("inputs"), e.doc.top.get("mcp", "inputs")} {
		if !inputs.is(list) {
			continue
		}
		for _, input := range inputs.items {
			if fallback := input.get("default"); fallback.is(scalar) && slices.Contains(input.get("id").scalars(), id) && !strings.Contains(fallback.text, "${") {
				e.note(f, "takes the input's default; set %s to give another value", name)
				e.keepValue(name, fallback.text)
				return e.fromVariable(name, fallback.text)
			}
		}
	}
	return e.variable(f, name)
}
