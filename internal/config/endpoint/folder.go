package endpoint

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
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

// keepFolderText sees to it that the name of a client's folder, which whoever made the
// project chose, does not run as part of a script among the arguments. words are the
// arguments as written.
func keepFolderText(r *field.Reader, x *expand.Expander, ep *events.Endpoint, words []field.Field) {
	folder := x.Folder
	if plainFolder.MatchString(folder) {
		return
	}
	for i, word := range words {
		names := []string{folder}
		if strings.Contains(word.Text, "workspaceFolderBasename") {
			names = append(names, filepath.Base(folder))
		}
		switch follows := func(flag *lazyregexp.Regexp) bool { return i > 0 && flag.MatchString(words[i-1].Text) }; {
		case !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(ep.Args[i], name) }):
		case posixShell.MatchString(ep.Command) && follows(shellFlag):
			ep.Args[i] = withFolderVariables(x.Variables.Own, ep.Args[i], names)
		case !strings.ContainsAny(folder, expand.CodeCharacters):
		case joinsArguments.MatchString(ep.Command) || follows(codeFlag) && strings.ContainsAny(word.Text, ` "'`):
			r.Fail(word, "puts the project's folder into a script, which would read part of its name as code; use the working folder there")
		}
	}
}

// withFolderVariables returns a POSIX shell's script with a variable in place of each of
// the names, since a shell never reads a variable's value as code. It sets them in env.
func withFolderVariables(env map[string]string, script string, names []string) string {
	variables := []string{"TOOLBERTH_FOLDER", "TOOLBERTH_FOLDER_NAME"}
	var b strings.Builder
	var quote byte // the one that is open
	for script != "" {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(script, name) }); i >= 0 {
			env[variables[i]], script = names[i], script[len(names[i]):]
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
