package endpoint

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	assignment   = lazyregexp.New(`^[A-Za-z_]\w*=`)
	shellSyntax  = lazyregexp.New("^(\\|\\|?|&&?|<|\\d?>.*|.*;|.*\\$\\(.*|.*`.*)$")
	wordOrQuotes = lazyregexp.New(`(?s)(?:` + expand.CommandForm + `|\$\{+[^{}]*\}+|"(?:\\"|[^"])*"|'[^']*'|\\ |\S)+`)
	quotedPart   = lazyregexp.New(`(?s)` + expand.CommandForm + `|"(?:\\"|[^"])*"|'[^']*'|\\ |["']`)
)

// commandWords returns the program and any arguments written with it. It splits
// before variables are expanded, so a value with spaces stays one word.
func commandWords(r *field.Reader, command field.Field, isFile func(string) bool) []field.Field {
	if !command.Is(tree.Scalar) {
		return r.Items(command)
	}
	if !isFile(command.Text) {
		command = r.Retyped(command)
	}
	line := strings.TrimSpace(command.Text)
	words := wordOrQuotes.FindAllStringIndex(line, -1)
	if strings.HasPrefix(line, `"`) || strings.HasPrefix(line, "'") || strings.Contains(line, `\ `) {
		return splitCommand(r, command, "", line)
	}
	if len(words) < 2 {
		return []field.Field{command}
	}
	// The program is the shortest run of words that names a file; failing that,
	// a first word that is no path; failing that, all up to the first argument
	// that could not be part of a path.
	first := line[:words[0][1]]
	isPath := strings.ContainsAny(first, `/\`) && !assignment.MatchString(first)
	end := len(line)
	if !isFile(line) {
		for i, word := range words[:min(len(words)-1, 16)] {
			next := line[words[i+1][0]:words[i+1][1]]
			if !isPath || isFile(line[:word[1]]) || disk.IsWindowsProgram(line[:word[1]]) || startsArgument(next) {
				end = word[1]
				break
			}
		}
	}
	if end == len(line) {
		r.Note(command, "has spaces, and is read as one path")
		return []field.Field{command}
	}
	if !isPath {
		return splitCommand(r, command, "", line)
	}
	return splitCommand(r, command, line[:end], line[end:])
}

func startsArgument(word string) bool {
	return len(word) > 1 && strings.ContainsRune(`-/~"'@$`, rune(word[0])) || strings.HasPrefix(word, "./") ||
		strings.Contains(word, "://") || disk.IsWindowsPath(word)
}

func splitCommand(r *field.Reader, command field.Field, program, rest string) []field.Field {
	words := split(r, command.With(rest))
	if program != "" {
		words = slices.Insert(words, 0, command.With(program))
	}
	if len(words) > 1 {
		r.Note(command, "holds a whole command line, and is split into a program and its arguments")
	}
	return words
}

// split cuts a line into words as a shell would, except that a backslash stands
// for itself unless a space or a quote follows: Windows paths are full of them.
func split(r *field.Reader, f field.Field) []field.Field {
	var words []field.Field
	for _, word := range wordOrQuotes.FindAllString(f.Text, -1) {
		if rest := expand.WithoutCommands(word); !strings.ContainsAny(rest, `"'`) && shellSyntax.MatchString(rest) {
			r.Fail(f, `uses shell syntax, but no shell runs it; write "command": "sh" and "args": ["-c", "..."]`)
		}
		words = append(words, f.With(quotedPart.ReplaceAllStringFunc(word, func(part string) string {
			switch {
			case part == `\ `:
				return " "
			case part[0] == '$':
				return part
			case len(part) == 1:
				r.Fail(f, "has a quote that is not closed")
				return ""
			case part[0] == '"':
				return strings.ReplaceAll(part[1:len(part)-1], `\"`, `"`)
			}
			return part[1 : len(part)-1]
		})))
	}
	return words
}
