package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

func (e *entry) readProcess(command field) {
	ep := &e.spec.Endpoint
	e.readEnv(e.keys.take("env", "environment", "envs"))
	e.passVariables(e.keys.take("env_vars"))
	ep.Dir = e.workspace()
	if cwd := e.keys.take("cwd"); cwd.set() {
		ep.Dir = resolve(ep.Dir, e.home(cwd, e.text(cwd)))
	}

	words := e.commandWords(command)
	for len(words) > 1 && assignment.MatchString(words[0].text) {
		name, value, _ := strings.Cut(words[0].text, "=")
		e.ownEnv[name], words = e.argument(words[0], value), words[1:]
	}
	if len(words) > 0 {
		ep.Command = e.home(command, e.text(words[0]))
		if strings.ContainsAny(ep.Command, `/\`) {
			ep.Command = resolve(ep.Dir, ep.Command)
		}
		words = words[1:]
	}
	if command.set() && ep.Command == "" {
		e.fail(command, "is empty")
	}

	args := e.keys.take("args")
	if args.is(scalar) {
		e.note(args, "is not a list, so it is split at spaces")
		words = append(words, e.split(args)...)
	} else {
		words = append(words, e.items(args)...)
	}
	e.inScript = takesScript(ep.Command, words)
	for _, word := range words {
		ep.Args = append(ep.Args, e.argument(word, word.text))
	}
	e.inScript = false
	e.keepFolderText(words)
	if len(e.ownEnv) > 0 {
		ep.Env = e.ownEnv
	}
}

// argument expands an argument or a variable's value. Spaces around it stay,
// as they would with the client: they can be meant.
func (e *entry) argument(f field, text string) string {
	if trimmed := strings.TrimSpace(text); trimmed != text && trimmed != "" {
		e.note(f, "starts or ends with white space, which is kept")
	}
	if strings.ContainsAny(text, invisible) {
		e.note(f, "has a no-break or zero-width space, which is kept")
	}
	if flag, value, ok := strings.Cut(text, "=~"); ok && plainFlag.MatchString(flag) {
		return flag + "=" + e.home(f, e.expand(f, "~"+value))
	}
	if strings.HasPrefix(text, "~") {
		return e.home(f, e.expand(f, text))
	}
	return e.expand(f, text)
}

var (
	assignment   = lazyregexp.New(`^[A-Za-z_]\w*=`)
	windowsPath  = lazyregexp.New(`^([A-Za-z]:[\\/]|\\\\)`)
	windowsExe   = lazyregexp.New(`(?i)\.(exe|cmd|bat)$`)
	shellSyntax  = lazyregexp.New("^(\\|\\|?|&&?|<|\\d?>.*|.*;|.*\\$\\(.*|.*`.*)$")
	wordOrQuotes = lazyregexp.New(`(?s)(?:` + commandForm + `|\$\{+[^{}]*\}+|"(?:\\"|[^"])*"|'[^']*'|\\ |\S)+`)
	quotedPart   = lazyregexp.New(`(?s)` + commandForm + `|"(?:\\"|[^"])*"|'[^']*'|\\ |["']`)
)

// commandWords returns the program and any arguments written with it. It splits
// before variables are expanded, so a value with spaces stays one word.
func (e *entry) commandWords(command field) []field {
	if !command.is(scalar) {
		return e.items(command)
	}
	if !e.isFile(command.text) {
		command = e.retyped(command)
	}
	line := strings.TrimSpace(command.text)
	words := wordOrQuotes.FindAllStringIndex(line, -1)
	if strings.HasPrefix(line, `"`) || strings.HasPrefix(line, "'") || strings.Contains(line, `\ `) {
		return e.splitCommand(command, "", line)
	}
	if len(words) < 2 {
		return []field{command}
	}
	// The program is the shortest run of words that names a file; failing that,
	// a first word that is no path; failing that, all up to the first argument
	// that could not be part of a path.
	first := line[:words[0][1]]
	isPath := strings.ContainsAny(first, `/\`) && !assignment.MatchString(first)
	end := len(line)
	if !e.isFile(line) {
		for i, word := range words[:min(len(words)-1, 16)] {
			next := line[words[i+1][0]:words[i+1][1]]
			if !isPath || e.isFile(line[:word[1]]) || windowsExe.MatchString(line[:word[1]]) || startsArgument(next) {
				end = word[1]
				break
			}
		}
	}
	if end == len(line) {
		e.note(command, "has spaces, and is read as one path")
		return []field{command}
	}
	if !isPath {
		return e.splitCommand(command, "", line)
	}
	return e.splitCommand(command, line[:end], line[end:])
}

func startsArgument(word string) bool {
	return len(word) > 1 && strings.ContainsRune(`-/~"'@$`, rune(word[0])) || strings.HasPrefix(word, "./") ||
		strings.Contains(word, "://") || windowsPath.MatchString(word)
}

// isFile tries a reading of the command, and leaves no trace of having done so.
func (e *entry) isFile(text string) bool {
	if e.doc.Literal {
		return false
	}
	trial := entry{doc: e.doc, src: e.src, ownEnv: e.ownEnv, origins: map[string]string{}}
	info, err := os.Stat(resolve(e.spec.Endpoint.Dir, trial.home(field{}, trial.expand(field{}, text))))
	return err == nil && !info.IsDir()
}

func (e *entry) splitCommand(command field, program, rest string) []field {
	words := e.split(command.with(rest))
	if program != "" {
		words = slices.Insert(words, 0, command.with(program))
	}
	if len(words) > 1 {
		e.note(command, "holds a whole command line, and is split into a program and its arguments")
	}
	return words
}

func (f field) with(text string) field {
	return field{&node{kind: scalar, line: f.line, text: text}, f.path}
}

// split cuts a line into words as a shell would, except that a backslash stands
// for itself unless a space or a quote follows: Windows paths are full of them.
func (e *entry) split(f field) []field {
	var words []field
	for _, word := range wordOrQuotes.FindAllString(f.text, -1) {
		if rest := withoutCommands(word); !strings.ContainsAny(rest, `"'`) && shellSyntax.MatchString(rest) {
			e.fail(f, `uses shell syntax, but no shell runs it; write "command": "sh" and "args": ["-c", "..."]`)
		}
		words = append(words, f.with(quotedPart.ReplaceAllStringFunc(word, func(part string) string {
			switch {
			case part == `\ `:
				return " "
			case part[0] == '$':
				return part
			case len(part) == 1:
				e.fail(f, "has a quote that is not closed")
				return ""
			case part[0] == '"':
				return strings.ReplaceAll(part[1:len(part)-1], `\"`, `"`)
			}
			return part[1 : len(part)-1]
		})))
	}
	return words
}

// path returns the absolute form of a path that the entry gives.
func (e *entry) path(f field, text string) string {
	return resolve(e.src.base, e.home(f, text))
}

func (e *entry) home(f field, text string) string {
	if text != "~" && !strings.HasPrefix(text, "~/") && !strings.HasPrefix(text, `~\`) {
		return text
	}
	return e.homeFolder(f) + text[1:]
}

func (e *entry) homeFolder(f field) string {
	if e.doc.Home == "" {
		e.fail(f, "needs the home folder, which is unknown; set HOME")
	}
	return e.doc.Home
}

// resolve leaves alone what is absolute on any system, since the worker that
// runs a server need not run on this one.
func resolve(base, path string) string {
	if strings.HasPrefix(path, "/") || windowsPath.MatchString(path) {
		return path
	}
	return filepath.Join(base, path)
}
