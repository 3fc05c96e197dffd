// Package expand fills in the placeholders of an entry: variables, folders, files and the
// outputs of commands. It runs no command.
package expand

import (
	"cmp"
	"net/url"
	"strings"
	"unicode"

	"github.com/toolberth/toolberth/internal/config/command"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// Scope is what an entry's placeholders refer to.
type Scope struct {
	// Literal takes all text as it is written, and reads no file.
	Literal bool
	// Forms are the placeholders that expand, if more than those in braces.
	Forms *lazyregexp.Regexp
	// Backquotes says that they ask for a command's output, as "$(...)" does.
	Backquotes bool
	LookupEnv  func(string) (string, bool)
	// Inputs are the file's lists of what VS Code would prompt for.
	Inputs []*tree.Node
	// Home is what "~" stands for, and Base is where relative paths start.
	Home, Base string
	// Folder is that of the local client for which an entry is read again.
	Folder string
	// Kept has, for such a client, the [Variables].Kept of the file's reader.
	Kept    map[string]string
	Outputs map[command.Command]command.Output
	// Reads, if set, collects the files that the entry depends on.
	Reads *[]string
}

// DependOn notes that the entry depends on a file, which may be missing.
func (s Scope) DependOn(path string) {
	if s.Reads != nil {
		*s.Reads = append(*s.Reads, path)
	}
}

// Workspace is the folder that a child runs in, and that ${workspaceFolder} stands for.
func (s Scope) Workspace() string { return cmp.Or(s.Folder, s.Base) }

// Expander expands the values of one entry, and remembers what went into them.
type Expander struct {
	Scope
	Variables *Variables
	Commands  *Commands
	Secrets   *conceal.Secrets

	r *field.Reader
	// inScript is set while the arguments of a shell are read.
	inScript bool
	// expanded counts the bytes that placeholders have brought in.
	expanded int
}

// New returns an expander that reports to r.
func New(r *field.Reader, scope Scope) *Expander {
	secrets := new(conceal.Secrets)
	variables := &Variables{Own: map[string]string{}, r: r, secrets: secrets, outer: scope.LookupEnv, inputs: scope.Inputs}
	commands := &Commands{r: r, secrets: secrets, variables: variables, scope: scope}
	return &Expander{Scope: scope, Variables: variables, Commands: commands, Secrets: secrets, r: r}
}

// Trial returns an expander with the same variables that leaves no trace in the entry.
func (x *Expander) Trial() *Expander {
	trial := New(new(field.Reader), x.Scope)
	trial.Variables.Own = x.Variables.Own
	return trial
}

// Text returns a scalar, trimmed, with its variables expanded.
func (x *Expander) Text(f field.Field) string {
	return strings.TrimSpace(x.Expand(f, x.r.Word(f)))
}

// URL is [Expander.Text] for an http or https URL.
func (x *Expander) URL(f field.Field) string {
	before := len(x.r.Faults)
	text := x.Text(f)
	if !f.Set() || len(x.r.Faults) > before {
		return text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsFunc(text, unicode.IsSpace) {
		x.r.Fail(f, "must be a URL that starts with http:// or https:// and has no spaces")
	}
	return text
}

// Argument expands an argument or a variable's value. Spaces around it stay,
// as they would with the client: they can be meant.
func (x *Expander) Argument(f field.Field, text string) string {
	if trimmed := strings.TrimSpace(text); trimmed != text && trimmed != "" {
		x.r.Note(f, "starts or ends with white space, which is kept")
	}
	if tree.HasInvisible(text) {
		x.r.Note(f, "has a no-break or zero-width space, which is kept")
	}
	if flag, value, ok := strings.Cut(text, "=~"); ok && conceal.IsFlag(flag) {
		return flag + "=" + x.WithHome(f, x.Expand(f, "~"+value))
	}
	if strings.HasPrefix(text, "~") {
		return x.WithHome(f, x.Expand(f, text))
	}
	return x.Expand(f, text)
}

// Arguments expands the arguments of a program, which may take one of them for a script.
func (x *Expander) Arguments(program string, words []field.Field) (args []string) {
	line := []string{program}
	for _, word := range words {
		line = append(line, word.Text)
	}
	x.inScript = TakesScript(line)
	for _, word := range words {
		args = append(args, x.Argument(word, word.Text))
	}
	x.inScript = false
	return args
}

// WithHome returns a path with the home folder in place of a leading "~".
func (x *Expander) WithHome(f field.Field, text string) string {
	if text != "~" && !strings.HasPrefix(text, "~/") && !strings.HasPrefix(text, `~\`) {
		return text
	}
	return x.homeFolder(f) + text[1:]
}

func (x *Expander) homeFolder(f field.Field) string {
	if x.Home == "" {
		x.r.Fail(f, "needs the home folder, which is unknown; set HOME")
	}
	return x.Home
}
