package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const (
	// commandForm is ${cmd:...}, in which braces may nest.
	commandForm = `\$\{cmd:(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}`
	// commandShown stands for a command's output, or for the lack of one.
	commandShown = "${cmd}"
	notRun       = "needs the output of a command, which was not run"
)

var (
	// A shell reads the variables in a command by itself, and so never takes their values for code.
	scopedVariable = lazyregexp.New(`\$\{env:(\w+)`)
	namedVariables = lazyregexp.New(`[$%]\{?(\w+)`)
	notForShell    = lazyregexp.New(`\$\{(cmd|file|input):[^-?=+]`)
)

// Command is one whose output an entry needs. Reading a file runs none: a [Runner] does.
type Command struct {
	line, dir string
	// env has the variables that the entry adds, as NAME=value with a NUL after each.
	env string
	// headers says that it must print headers as JSON.
	headers bool
}

// Output is what came of a [Command].
type Output struct {
	text string
	// failure says why there is no text. It quotes no secret.
	failure string
}

// withoutCommands returns text with one plain word for each ${cmd:...}, whose syntax is its shell's.
func withoutCommands(text string) string {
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

// commandText fills in a ${cmd:...}.
func (e *entry) commandText(f field, line string) string {
	text, ok := e.output(f, Command{line: line}, map[string]string{})
	if !ok {
		return commandShown
	}
	if e.inScript && strings.ContainsAny(text, codeCharacters) && strings.ContainsAny(withoutCommands(f.text), " \t\n") {
		e.fail(f, "puts a command's output into a script, which would read part of it as code; put it in env, and have the script read that variable")
	}
	return e.secret(text, commandShown)
}

// readHeadersHelper reads the key of a command that prints headers as JSON. They win over the entry's.
func (e *entry) readHeadersHelper(f field) {
	if !f.set() {
		return
	}
	e.helper = f
	text, ok := e.output(f, Command{line: e.word(f), headers: true}, map[string]string{
		"CLAUDE_CODE_MCP_SERVER_NAME": e.spec.Name, "CLAUDE_CODE_MCP_SERVER_URL": e.spec.Endpoint.URL,
	})
	if !ok {
		return
	}
	headers := parseHeaders(text)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		value := strings.TrimSpace(headers[name])
		e.secret(authScheme.ReplaceAllString(value, ""), commandShown)
		e.setHeader(f, name, value)
		e.printed = append(e.printed, value)
	}
}

// parseHeaders returns nil unless text is a JSON object of strings.
func parseHeaders(text string) (headers map[string]string) {
	if json.Unmarshal([]byte(text), &headers) != nil {
		return nil
	}
	return headers
}

// output returns what a command printed, and notes that the entry needs it.
func (e *entry) output(f field, c Command, env map[string]string) (string, bool) {
	c.line = scopedVariable.ReplaceAllString(strings.TrimSpace(c.line), "$${$1")
	switch {
	case c.line == "":
		e.fail(f, "has an empty command")
		return "", false
	case e.inEnvFile:
		e.fail(f, "has a command, and text from a file is never run; write it in env")
		return "", false
	case notForShell.MatchString(c.line):
		e.fail(f, "has a placeholder inside a command, where only variables work; set a variable in env, and name that")
		return "", false
	}
	// A local client runs nothing, and gets what the file's reader got.
	kept := "cmd:" + c.line
	text, known := e.doc.outputs[kept]
	out := Output{text: text}
	c.dir, c.env = e.src.base, e.commandEnv(c.line, env)
	if !known && !strings.Contains(c.env, commandShown) { // or a variable awaits another command
		e.commands = append(e.commands, c)
		out, known = e.doc.Outputs[c]
	}
	switch {
	case !known:
		e.waits++
		e.fail(f, notRun)
		return "", false
	case out.failure != "":
		e.fail(f, "has a command that %s", out.failure)
		return "", false
	}
	e.keepValue(kept, out.text)
	e.printed = append(e.printed, out.text)
	return out.text, true
}

// commandEnv returns env with the variables that the line names and that only the entry knows.
func (e *entry) commandEnv(line string, env map[string]string) string {
	for _, m := range namedVariables.FindAllStringSubmatch(line, -1) {
		switch name := m[1]; name {
		case "workspaceFolder", "workspaceRoot", "workspacePath", "extensionPath", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PROJECT_DIR":
			env[name] = e.src.base
		case "userHome":
			env[name] = e.doc.Home
		default:
			if value, ok := e.ownEnv[name]; ok {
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

// settleCommands decides, once the entry is read, whether its commands are all that it awaits.
// None is run for an entry that could not be used whatever it printed.
func (e *entry) settleCommands() {
	if e.helper.set() && e.spec.Personal != nil {
		e.fail(e.helper, "cannot go with personal credentials, since all callers would share what it prints")
	}
	others := len(e.faults) - e.waits
	if e.spec.Local != nil {
		others -= e.lacks
	}
	switch {
	case e.spec.Disabled:
		e.commands = nil
	case others <= 0:
		e.spec.Waiting = e.waits > 0
	default:
		// Only a command that has run can be the cause of a fault, and so be worth another try.
		e.commands = slices.DeleteFunc(e.commands, func(c Command) bool { return e.doc.Outputs[c] == Output{} })
		e.faults = slices.DeleteFunc(e.faults, func(fault Note) bool { return strings.HasSuffix(fault.Text, notRun) })
	}
}

// recipe returns a digest of the endpoint that leaves out what its commands printed.
func (e *entry) recipe() string {
	if len(e.commands) == 0 {
		return ""
	}
	endpoint, _ := json.Marshal(e.spec.Endpoint) // plain data always encodes
	text := string(endpoint)
	slices.SortFunc(e.printed, func(a, b string) int { return len(b) - len(a) })
	for _, value := range e.printed {
		quoted, _ := json.Marshal(value)
		text = strings.ReplaceAll(text, string(quoted[1:len(quoted)-1]), "")
	}
	var lines []string
	for _, c := range e.commands {
		lines = append(lines, c.line)
	}
	sum := sha256.Sum256([]byte(text + strings.Join(sortedSet(lines), "\x00")))
	return hex.EncodeToString(sum[:])
}
