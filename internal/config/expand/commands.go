package expand

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/command"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const (
	// CommandForm is ${cmd:...}, in which braces may nest.
	CommandForm = `\$\{cmd:(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}`
	// commandShown stands for a command's output, or for the lack of one.
	commandShown = "${cmd}"
)

var (
	// A shell reads the variables in a command by itself, and so never takes their values for code.
	scopedVariable = lazyregexp.New(`\$\{env:(\w+)`)
	namedVariables = lazyregexp.New(`[$%]\{?(\w+)`)
	notForShell    = lazyregexp.New(`\$\{(cmd|file|input):[^-?=+]`)
)

// Commands looks up the outputs of the commands that one entry has.
type Commands struct {
	// Needed are those whose output it needs, as far as they are known.
	Needed []command.Command

	r         *field.Reader
	secrets   *conceal.Secrets
	variables *Variables
	scope     Scope
	// printed is what they gave.
	printed []string
	// inEnvFile is set while an envFile is read.
	inEnvFile bool
}

// WithoutCommands returns text with one plain word for each ${cmd:...}, whose syntax is its shell's.
func WithoutCommands(text string) string {
	if !strings.Contains(text, "${cmd:") {
		return text
	}
	return braced.ReplaceAllStringFunc(text, func(placeholder string) string {
		if strings.HasPrefix(placeholder, "${cmd:") {
			return "cmd"
		}
		return placeholder
	})
}

// Headers returns the headers that the command in f prints as JSON, when env is added to its variables.
func (cs *Commands) Headers(f field.Field, env map[string]string) map[string]string {
	text, ok := cs.output(f, command.Command{Line: cs.r.Word(f), Headers: true}, env)
	if !ok {
		return nil
	}
	headers := command.ParseHeaders(text)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		headers[name] = strings.TrimSpace(headers[name])
		cs.secrets.Add(conceal.WithoutScheme(headers[name]), commandShown)
		cs.printed = append(cs.printed, headers[name])
	}
	return headers
}

// output returns what a command printed, and notes that the entry needs it.
func (cs *Commands) output(f field.Field, c command.Command, env map[string]string) (string, bool) {
	c.Line = scopedVariable.ReplaceAllString(strings.TrimSpace(c.Line), "$${$1")
	switch {
	case c.Line == "":
		cs.r.Fail(f, "has an empty command")
		return "", false
	case cs.inEnvFile:
		cs.r.Fail(f, "has a command, and text from a file is never run; write it in env")
		return "", false
	case notForShell.MatchString(c.Line):
		cs.r.Fail(f, "has a placeholder inside a command, where only variables work; set a variable in env, and name that")
		return "", false
	}
	// A local client runs nothing, and gets what the file's reader got.
	kept := "cmd:" + c.Line
	text, known := cs.scope.Kept[kept]
	out := command.Output{Text: text}
	c.Dir, c.Env = cs.scope.Base, cs.environment(c.Line, env)
	if !known && !strings.Contains(c.Env, commandShown) { // or a variable awaits another command
		cs.Needed = append(cs.Needed, c)
		out, known = cs.scope.Outputs[c]
	}
	switch {
	case !known:
		cs.r.FailAs(field.Waiting, f, "needs the output of a command, which was not run")
		return "", false
	case out.Failure != "":
		cs.r.Fail(f, "has a command that %s", out.Failure)
		return "", false
	}
	cs.variables.keep(kept, out.Text)
	cs.printed = append(cs.printed, out.Text)
	return out.Text, true
}

// environment returns env with the variables that the line names and that only the entry knows.
func (cs *Commands) environment(line string, env map[string]string) string {
	for _, m := range namedVariables.FindAllStringSubmatch(line, -1) {
		switch name := m[1]; name {
		case "workspaceFolder", "workspaceRoot", "workspacePath", "extensionPath", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR":
			env[name] = cs.scope.Base
		case "userHome":
			env[name] = cs.scope.Home
		default:
			if value, ok := cs.variables.Own[name]; ok {
				env[name] = value
			}
		}
	}
	var pairs strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		pairs.WriteString(name + "=" + env[name] + "\x00")
	}
	return pairs.String()
}

// DropUnrun takes the commands that have never run off the list of those needed.
func (cs *Commands) DropUnrun() {
	cs.Needed = slices.DeleteFunc(cs.Needed, func(c command.Command) bool { return cs.scope.Outputs[c] == command.Output{} })
}

// Recipe returns a digest of the endpoint that leaves out what its commands printed.
func (cs *Commands) Recipe(ep events.Endpoint) string {
	if len(cs.Needed) == 0 {
		return ""
	}
	endpoint, _ := json.Marshal(ep) // plain data always encodes
	text := string(endpoint)
	slices.SortFunc(cs.printed, func(a, b string) int { return len(b) - len(a) })
	for _, value := range cs.printed {
		quoted, _ := json.Marshal(value)
		text = strings.ReplaceAll(text, string(quoted[1:len(quoted)-1]), "")
	}
	var lines []string
	for _, c := range cs.Needed {
		lines = append(lines, c.Line)
	}
	sum := sha256.Sum256([]byte(text + strings.Join(field.SortedSet(lines), "\x00")))
	return hex.EncodeToString(sum[:])
}
