package endpoint

import (
	"os"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

func readProcess(r *field.Reader, keys *field.Keys, x *expand.Expander, command field.Field) events.Endpoint {
	ep := events.Endpoint{Transport: events.Stdio}
	readEnv(r, keys, x, keys.Take("env", "environment", "envs"))
	// Codex's env_vars is a list of what may pass.
	for _, name := range r.Items(variableNames(r, keys.Take("env_vars"))) {
		x.Variables.Pass(name)
	}
	ep.Dir = x.Workspace()
	if cwd := keys.Take("cwd"); cwd.Set() {
		ep.Dir = disk.Resolve(ep.Dir, x.WithHome(cwd, x.Text(cwd)))
	}

	words := commandWords(r, command, func(text string) bool { return isFile(x, ep.Dir, text) })
	for len(words) > 1 && assignment.MatchString(words[0].Text) {
		name, value, _ := strings.Cut(words[0].Text, "=")
		x.Variables.Own[name], words = x.Argument(words[0], value), words[1:]
	}
	if len(words) > 0 {
		ep.Command = x.WithHome(command, x.Text(words[0]))
		if strings.ContainsAny(ep.Command, `/\`) {
			ep.Command = disk.Resolve(ep.Dir, ep.Command)
		}
		words = words[1:]
	}
	if command.Set() && ep.Command == "" {
		r.Fail(command, "is empty")
	}

	args := keys.Take("args")
	if args.Is(tree.Scalar) {
		r.Note(args, "is not a list, so it is split at spaces")
		words = append(words, split(r, args)...)
	} else {
		words = append(words, r.Items(args)...)
	}
	ep.Args = x.Arguments(ep.Command, words)
	keepFolderText(r, x, &ep, words)
	if len(x.Variables.Own) > 0 {
		ep.Env = x.Variables.Own
	}
	return ep
}

// isFile tries a reading of the command, and leaves no trace of having done so.
func isFile(x *expand.Expander, dir, text string) bool {
	if x.Literal {
		return false
	}
	trial := x.Trial()
	info, err := os.Stat(disk.Resolve(dir, trial.WithHome(field.Field{}, trial.Expand(field.Field{}, text))))
	return err == nil && !info.IsDir()
}
