package expand

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// CodeCharacters end a string or a command in one language or another.
const CodeCharacters = "\"'`$&|;<>^%!\n\r"

var (
	substitution = lazyregexp.New(`(?s)(^|[^$])\$\(.*\)`)
	backquotes   = lazyregexp.New("(?s)`.+`")
	// scriptWord is a word of a command line after which a script or a remote command follows.
	scriptWord = lazyregexp.New(`(?i)^(-[eilux]*c|/[ck]|--?command|--eval|(.*[/\\])?(ssh|wsl|pwsh|powershell|make)(\.exe)?)$`)
)

// TakesScript reports whether a command line's program reads "$(...)" by itself, as `sh -c` does.
func TakesScript(words []string) bool { return slices.ContainsFunc(words, scriptWord.MatchString) }

// withoutSubstitution refuses "$(command)", which toolberth does not run, and which
// is never meant to be sent as it stands. It returns the text with "$$(" as "$(".
func (x *Expander) withoutSubstitution(f field.Field, text string) string {
	if x.inScript {
		return text
	}
	if rest := WithoutCommands(text); substitution.MatchString(rest) || x.Backquotes && backquotes.MatchString(rest) {
		x.r.Fail(f, "asks for the output of a command, which toolberth does not run; "+
			"put the value in a variable and write ${NAME}, or in a file and write ${file:path}, or write ${cmd:command}; write $$( for a literal $(")
		return conceal.Hidden
	}
	return strings.ReplaceAll(text, "$$(", "$(")
}
