package config

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	substitution = lazyregexp.New(`(?s)(^|[^$])\$\(.*\)`)
	backquotes   = lazyregexp.New("(?s)`.+`")
	// scriptWord is a word of a command line after which a script or a remote command follows.
	scriptWord = lazyregexp.New(`(?i)^(-[eilux]*c|/[ck]|--?command|--eval|(.*[/\\])?(ssh|wsl|pwsh|powershell|make)(\.exe)?)$`)
)

// takesScript reports whether a command line's program reads "$(...)" by itself.
func takesScript(program string, words []field) bool {
	return scriptWord.MatchString(program) || slices.ContainsFunc(words, func(word field) bool { return scriptWord.MatchString(word.text) })
}

// withoutSubstitution refuses "$(command)", which toolberth does not run, and which
// is never meant to be sent as it stands. It returns the text with "$$(" as "$(".
func (e *entry) withoutSubstitution(f field, text string) string {
	if e.inScript {
		return text
	}
	if rest := withoutCommands(text); substitution.MatchString(rest) || e.doc.dialect.name == crush && backquotes.MatchString(rest) {
		e.fail(f, "asks for the output of a command, which toolberth does not run; "+
			"put the value in a variable and write ${NAME}, or in a file and write ${file:path}, or write ${cmd:command}; write $$( for a literal $(")
		return hidden
	}
	return strings.ReplaceAll(text, "$$(", "$(")
}
