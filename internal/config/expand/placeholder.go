package expand

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/toolberth/toolberth/internal/config/command"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// bracedForms are read in every dialect. In order: an escape, a command, Continue's
// ${{ ... }}, ${...} with one level of nesting, one never closed, and {env:...}.
const bracedForms = `\$\$\{|` + CommandForm + `|\$\{\{[^{}]*\}\}|\$\{(?:\$\{[^{}]*\}|[^{}])*\}|\$\{|\{env:[^{}]*\}`

const maxExpandedBytes = 16 << 20

// These are the [Scope].Forms of clients that have more than those in braces.
var (
	// WithDollarNames adds $NAME, and $$ for a dollar sign.
	WithDollarNames = lazyregexp.New(bracedForms + `|\$\$|\$[A-Za-z_]\w*`)
	// WithBareFiles adds {file:path}.
	WithBareFiles = lazyregexp.New(bracedForms + `|\{file:[^{}]*\}`)
	// WithUserFields adds {{NAME}}, which is refused.
	WithUserFields = lazyregexp.New(bracedForms + `|\{\{\s*\w+\s*\}\}`)
)

var (
	braced = lazyregexp.New(bracedForms)
	// shellForm is a value that can hardly be anything but a shell's variable.
	shellForm = lazyregexp.New(`^(Bearer |--[\w-]+=)?(?:\$([A-Z][A-Z0-9_]+)|%([A-Z][A-Z0-9_]{2,})%)([/\\].*)?$`)
	// unfilled is what a README leaves for the reader to replace.
	unfilled = lazyregexp.New(`(?i)^(Bearer )?(<[\w -]+>|your[_-][\w-]*(key|token|secret|here))$`)
)

// IsShellForm reports whether text can hardly be anything but a shell's $NAME, %NAME% or $(command).
func IsShellForm(text string) bool {
	return shellForm.MatchString(text) || strings.HasPrefix(text, "$(") && strings.HasSuffix(text, ")")
}

// Expand replaces the placeholders in text. What it brings in is not expanded
// again. A placeholder that cannot be resolved is a fault.
func (x *Expander) Expand(f field.Field, text string) string {
	if x.Literal {
		return text
	}
	text = x.withoutSubstitution(f, text)
	if m := shellForm.FindStringSubmatch(text); m != nil && (x.Forms != WithDollarNames || m[2] == "") {
		x.r.Note(f, "is read as naming a variable; write ${NAME} to make that plain")
		return m[1] + x.Variables.loose(f, m[2]+m[3]) + x.replace(f, m[4], braced)
	}
	if m := shellForm.FindStringSubmatch(strings.Replace(text, "$$", "$", 1)); m != nil && m[2] != "" && !shellForm.MatchString(text) {
		return m[1] + "$" + m[2] + x.replace(f, m[4], braced)
	}
	if unfilled.MatchString(text) {
		x.r.Note(f, "looks like an example that was never filled in")
	}
	text = x.replace(f, text, cmp.Or(x.Forms, braced))
	if strings.Contains(text, "\x00") {
		x.r.Fail(f, "has a NUL character")
	}
	return text
}

// Braced is [Expander.Expand] for only the forms in braces, which every dialect has.
func (x *Expander) Braced(f field.Field, text string) string { return x.replace(f, text, braced) }

func (x *Expander) replace(f field.Field, text string, forms *lazyregexp.Regexp) string {
	if x.Literal {
		return text
	}
	return forms.ReplaceAllStringFunc(text, func(placeholder string) string {
		if x.expanded > maxExpandedBytes {
			return ""
		}
		value := x.placeholder(f, placeholder)
		if x.expanded += len(value); x.expanded > maxExpandedBytes {
			x.r.Fail(f, "makes the entry larger than 16 MiB")
		}
		return value
	})
}

func (x *Expander) placeholder(f field.Field, text string) string {
	switch {
	case text == "$${" || text == "$$":
		return text[1:]
	case text == "${":
		return x.unknownPlaceholder(f)
	case strings.HasPrefix(text, "{{"):
		x.r.Fail(f, "has a {{...}} placeholder, which LibreChat fills in for each user; give a value or ${VARIABLE}")
		return conceal.Hidden
	case strings.HasPrefix(text, "${{"):
		scope, name, _ := strings.Cut(strings.Trim(text, "${} "), ".")
		switch scope {
		case "secrets", "env":
			return x.reference(f, name)
		case "inputs":
			return x.Variables.input(f, name)
		}
		return x.unknownPlaceholder(f)
	case !strings.HasSuffix(text, "}"):
		return x.Variables.loose(f, text[1:])
	}
	inner := strings.TrimSpace(text[strings.Index(text, "{")+1 : len(text)-1])
	scheme, rest, _ := strings.Cut(inner, ":")
	switch scheme {
	case "env":
		return x.reference(f, rest)
	case "cmd":
		return x.commandText(f, rest)
	case "input":
		return x.Variables.input(f, rest)
	case "file":
		content, _ := x.ReadFile(f, x.replace(f, rest, braced))
		return x.Secrets.AddVariable("file", strings.TrimSpace(content))
	case "userHome":
		return x.homeFolder(f)
	case "pathSeparator", "/":
		return string(filepath.Separator)
	case "workspaceFolder", "workspaceRoot", "workspacePath", "extensionPath", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR":
		if rest == "" || rest[0] == '-' {
			return x.Workspace()
		}
	case "workspaceFolderBasename":
		return filepath.Base(x.Workspace())
	}
	return x.reference(f, inner)
}

func (x *Expander) unknownPlaceholder(f field.Field) string {
	x.r.Fail(f, "has a placeholder that toolberth cannot fill in; use ${VARIABLE}, or write $${ for a literal ${")
	return conceal.Hidden
}

// reference resolves "NAME", "NAME:-default" or "NAME:?message".
func (x *Expander) reference(f field.Field, text string) string {
	name, fallback, hasFallback := strings.Cut(text, ":-")
	name, _, _ = strings.Cut(name, ":?")
	if !conceal.IsVariableName(name) {
		return x.unknownPlaceholder(f)
	}
	if value, _ := x.Variables.lookup(name); value == "" && hasFallback {
		return x.replace(f, fallback, braced)
	}
	return x.Variables.required(f, name)
}

// commandText fills in a ${cmd:...}.
func (x *Expander) commandText(f field.Field, line string) string {
	text, ok := x.Commands.output(f, command.Command{Line: line}, map[string]string{})
	if !ok {
		return commandShown
	}
	if x.inScript && strings.ContainsAny(text, CodeCharacters) && strings.ContainsAny(WithoutCommands(f.Text), " \t\n") {
		x.r.Fail(f, "puts a command's output into a script, which would read part of it as code; put it in env, and have the script read that variable")
	}
	return x.Secrets.Add(text, commandShown)
}
