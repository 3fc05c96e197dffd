package config

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	posixShell = lazyregexp.New(`(^|/)(ba|da|k|z)?sh$`)
	shellFlag  = lazyregexp.New(`^-[a-z]*c$`)
	codeFlag   = lazyregexp.New(`^(-[a-z]*c|-e|--eval|--?[Cc]ommand)$`)
	// joinsArguments matches the programs that make one command line of their arguments.
	joinsArguments = lazyregexp.New(`(?i)(^|[/\\])(cmd|ssh|wsl|pwsh|powershell)(\.exe)?$`)
	plainFolder    = lazyregexp.New(`^[\pL\pN_@+:,./-]*$`)
)

// codeCharacters end a string or a command in one language or another.
const codeCharacters = "\"'`$&|;<>^%!\n\r"

// keepFolderText sees to it that the name of a client's folder, which whoever made the
// project chose, does not run as part of a script among the arguments. words are the
// arguments as written.
func (e *entry) keepFolderText(words []field) {
	ep, folder := &e.spec.Endpoint, e.doc.folder
	if plainFolder.MatchString(folder) {
		return
	}
	for i, word := range words {
		names := []string{folder}
		if strings.Contains(word.text, "workspaceFolderBasename") {
			names = append(names, filepath.Base(folder))
		}
		switch follows := func(flag *lazyregexp.Regexp) bool { return i > 0 && flag.MatchString(words[i-1].text) }; {
		case !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(ep.Args[i], name) }):
		case posixShell.MatchString(ep.Command) && follows(shellFlag):
			ep.Args[i] = e.withFolderVariables(ep.Args[i], names)
		case !strings.ContainsAny(folder, codeCharacters):
		case joinsArguments.MatchString(ep.Command) || follows(codeFlag) && strings.ContainsAny(word.text, ` "'`):
			e.fail(word, "puts the project's folder into a script, which would read part of its name as code; use the working folder there")
		}
	}
}

// withFolderVariables returns a POSIX shell's script with a variable in place of each of
// the names, since a shell never reads a variable's value as code.
func (e *entry) withFolderVariables(script string, names []string) string {
	variables := []string{"TOOLBERTH_FOLDER", "TOOLBERTH_FOLDER_NAME"}
	var b strings.Builder
	var quote byte // the one that is open
	for script != "" {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(script, name) }); i >= 0 {
			e.ownEnv[variables[i]], script = names[i], script[len(names[i]):]
			reference := "${" + variables[i] + "}"
			b.WriteString(map[byte]string{0: `"` + reference + `"`, '"': reference, '\'': `'"` + reference + `"'`}[quote])
			continue
		}
		size := 1
		switch c := script[0]; {
		case c == '\\' && quote != '\'':
			size = min(2, len(script))
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		}
		b.WriteString(script[:size])
		script = script[size:]
	}
	return b.String()
}
